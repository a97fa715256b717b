// node tests/browser/bench.mjs BINARY [TURNS]: measures the web app in Chromium, against a model that answers at once.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { launch, SIZES } from "./chromium.mjs";

/** Each has 50 rows: the message, four times a reply with eleven calls, and the answer. */
const TURNS = Number(process.argv[3] ?? 100);
const PIECES = 200;
const CODE = {
  rust: 'fn main() {\n    println!("{}", 1 + 1); // two\n}',
  python: 'def main() -> None:\n    print(f"{1 + 1}")  # two',
  typescript: 'export function main(): void {\n  console.log("two", 1 + 1);\n}',
  bash: 'for name in *.txt; do\n  wc -l "$name"\ndone',
};

const now = () => performance.timeOrigin + performance.now();
const sentAt = [];
let calls = 0;

async function answer(request, response) {
  if (request.method === "GET") return response.end('{"data": []}');
  const { messages } = await json(request);
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const steps = messages.slice(asked).filter(({ role }) => role === "assistant").length;
  const write = (delta, finish_reason = null) =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
  response.setHeader("Content-Type", "text/event-stream");
  if (JSON.stringify(messages[asked]).includes("Stream")) {
    for (let piece = 0; piece < PIECES; piece++) {
      await sleep(25);
      sentAt.push(now());
      write({ content: `piece${piece}. ${piece % 20 === 19 ? "\n\n" : ""}` });
    }
  } else if (steps < 4) {
    const read = (_, index) => {
      const wanted = JSON.stringify({ path: "long.txt", offset: ++calls, limit: 5 });
      return { index, id: `call${calls}`, type: "function", function: { name: "read_file", arguments: wanted } };
    };
    write({ content: "The cause is **not** in `main`, so I read on.", tool_calls: Array.from({ length: 11 }, read) });
  } else {
    const blocks = Object.entries(CODE).map(([language, code]) => `\`\`\`${language}\n${code}\n\`\`\``);
    write({ content: `Found it.\n\n${blocks.join("\n\n")}\n\nThat is the end.` });
  }
  write({}, "stop");
  response.end("data: [DONE]\n\n");
}

const model = createServer(answer).listen(0, "127.0.0.1");
await once(model, "listening");
const root = mkdtempSync(join(tmpdir(), "cxagent-bench-"));
const work = join(root, "work");
mkdirSync(work);
mkdirSync(join(root, ".config/cxagent"), { recursive: true });
writeFileSync(
  join(work, "long.txt"),
  Array.from({ length: 9000 }, (_, line) => `line ${line} of some ordinary source code\n`).join(""),
);
const provider = { model: "bench", baseUrl: `http://127.0.0.1:${model.address().port}/v1`, contextWindow: 10_000_000 };
writeFileSync(join(root, ".config/cxagent/config.json"), JSON.stringify({ providers: { provider } }));

async function startServer() {
  const env = { HOME: root, PATH: "/usr/bin:/bin", CXAGENT_DISCOVER: "" };
  const child = spawn(resolve(process.argv[2]), ["web", "--port", "0", "--trust"], { cwd: work, env });
  const [link] = await once(createInterface({ input: child.stdout }), "line");
  const { origin, searchParams } = new URL(link);
  const headers = { Authorization: `Bearer ${searchParams.get("token")}` };
  const api = async (path, body) => {
    const options = body && { method: "POST", body: JSON.stringify(body) };
    return (await fetch(`${origin}/api/sessions${path}`, { headers, ...options })).json();
  };
  return { child, link, origin, api };
}

async function makeSession(server, turns) {
  const { id } = await server.api("", { folder: work });
  for (let turn = 0; turn < turns; turn++) {
    await server.api(`/${id}/commands`, { send: { text: `Question ${turn}` } });
    while ((await server.api("")).find((session) => session.id === id).working) await sleep(20);
  }
  await server.api(`/${id}/stop`, {});
  return id;
}

/** From the navigation's start until the last answer and the composer's controls are on the page. */
async function open(context, url) {
  const page = await context.newPage();
  await page.goto(url, { waitUntil: "commit" });
  const isUsable = () => document.querySelector("#mode") && document.querySelector(".reply") && performance.now();
  return { page, millis: await (await page.waitForFunction(isUsable, null, { timeout: 0 })).jsonValue() };
}

function spread(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  const at = (share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(0);
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, slowest ${at(1)} ms`;
}

let server = await startServer();
const long = await makeSession(server, TURNS);
const short = [];
while (short.length < 5) short.push(await makeSession(server, 2));
server.child.kill();
await once(server.child, "exit");

server = await startServer();
const browser = await launch("desk");
const context = await browser.newContext(SIZES.desk);
const first = await context.newPage();
const files = [];
first.on("response", (response) => response.status() === 200 && files.push(response.body()));
await first.goto(server.link, { waitUntil: "networkidle" });
const sizes = (await Promise.all(files)).map((body) => gzipSync(body).length);
console.log(`The page's ${sizes.length} files, gzipped: ${(sizes.reduce((a, b) => a + b) / 1000).toFixed(0)} KB`);
await first.close();

const times = { "resumed for it": [], "already running": [] };
for (let run = 0; run < 5; run++) {
  for (const list of Object.values(times)) {
    const { page, millis } = await open(context, `${server.origin}/s/${long}`);
    list.push(millis);
    await page.locator(".token-keyword").last().waitFor();
    await page.close();
  }
  await server.api(`/${long}/stop`, {});
}
for (const [name, list] of Object.entries(times)) console.log(`Open ${TURNS * 50} rows, ${name}: ${spread(list)}`);

const { page } = await open(context, `${server.origin}/s/${long}`);
await page.evaluate(() => {
  window.seenAt = [];
  const rows = document.getElementById("rows");
  new MutationObserver(() => {
    const text = rows.lastElementChild.textContent;
    while (text.includes(`piece${seenAt.length}.`)) seenAt.push(performance.timeOrigin + performance.now());
  }).observe(rows, { subtree: true, childList: true, characterData: true });
});
await server.api(`/${long}/commands`, { send: { text: "Stream" } });
await page.waitForFunction((count) => seenAt.length === count, PIECES, { polling: 500, timeout: 0 });
const delays = (await page.evaluate(() => seenAt)).map((at, piece) => at - sentAt[piece]);
console.log(`From the model to the page, in that session: ${spread(delays)}`);

for (let count = 1; count < 50; count++)
  await open(context, `${server.origin}/s/${count < 25 ? long : short[count % 5]}`);
const memory = readFileSync(`/proc/${server.child.pid}/status`, "utf8");
const mebibytes = (name) => (Number(memory.match(`${name}:\\s+(\\d+)`)[1]) / 1024).toFixed(1);
console.log(
  `The server with 50 pages: ${mebibytes("VmRSS")} MiB resident, of which ${mebibytes("RssFile")} are the program's files; ${mebibytes("VmHWM")} at the peak`,
);

await browser.close();
for (const id of [long, ...short]) await server.api(`/${id}/stop`, {});
server.child.kill();
await once(server.child, "exit");
model.closeAllConnections();
model.close();
rmSync(root, { recursive: true });
