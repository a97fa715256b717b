// node run.mjs SCENARIO SIZE LINK: runs one scenario for tests/e2e/web_app/browser.rs, in the session's folder.

import assert from "node:assert/strict";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { launch, load, SIZES } from "./chromium.mjs";

const [scenario, size, link] = process.argv.slice(2);
const pictures = process.env.CXAGENT_TEST_SCREENSHOTS;
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const browser = await launch(size);
const context = await browser.newContext({ ...SIZES[size], ignoreHTTPSErrors: true });
context.setDefaultTimeout(Number(process.env.CXAGENT_TEST_PATIENCE ?? 60_000));
const page = await context.newPage();

const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => new URL(request.url()).origin === new URL(link).origin || faults.push(request.url()));
page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : faults.push(dialog.message())));

async function seriousFindings() {
  await page.evaluate(`window.axe || (() => { ${load("axe-core").source} })()`);
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"], preload: false }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

const app = {
  page,
  link,
  isPhone: size === "phone",
  message: page.getByRole("textbox", { name: "Message", exact: true }),
  button: (name, within = page) => within.getByRole("button", { name, exact: typeof name === "string" }),
  press: (name, within) => app.button(name, within).last().click(),
  text: (text, within = page) => within.getByText(text).filter({ visible: true }),
  see: (text, within) => app.text(text, within).first().waitFor(),
  lose: (text, within) => app.text(text, within).first().waitFor({ state: "detached" }),
  draftIs: (text) => page.waitForFunction((wanted) => document.getElementById("message").value === wanted, text),

  /** The question that has this text, once it takes answers. */
  async question(text) {
    const card = page.locator(".question:not(.new)", { hasText: text });
    await card.waitFor();
    return card;
  },

  async send(text) {
    await app.message.fill(text);
    await (app.isPhone ? app.press("Send") : app.message.press("Enter"));
  },

  async home() {
    await page.getByRole("link", { name: app.isPhone ? "All sessions" : "cxagent", exact: !app.isPhone }).click();
  },

  async start({ inCopy = false } = {}) {
    await app.press("New session");
    await page.locator("#part-folders button").first().click();
    if (inCopy) await page.getByLabel("Work in a private copy").check();
    const before = page.url();
    await app.press("Start");
    await page.waitForURL((url) => url.href !== before);
    await page.locator("#mode").waitFor();
  },

  /** Has the Rust test do something, and waits for that. */
  async please(wish) {
    console.log(`please ${wish}`);
    await answers.next();
  },

  /** The screen has no serious finding of axe-core's, and nothing sticks out. The two sizes differ in colours too. */
  async look(name) {
    for (const colorScheme of pictures ? ["light", "dark"] : [app.isPhone ? "light" : "dark"]) {
      await page.emulateMedia({ colorScheme });
      if (pictures) await page.screenshot({ path: join(pictures, `${name}-${size}-${colorScheme}.png`) });
      faults.push(...(await seriousFindings()).map((finding) => `${name}, ${colorScheme}: ${finding}`));
    }
    const tooWide = await page.evaluate(() => {
      const frames = document.querySelectorAll("html, #overview, #session, #scroller, dialog[open], .pane");
      return [...frames].filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.id || it.tagName);
    });
    faults.push(...tooWide.map((frame) => `${name}: ${frame} scrolls sideways`));
  },
};

try {
  await (await import(`./scenarios/${scenario}.mjs`)).default(app);
  assert.deepEqual(faults, []);
  console.log("passed");
} catch (error) {
  console.log([error.stack, ...faults, await page.locator("body").ariaSnapshot()].join("\n"));
  if (pictures) await page.screenshot({ path: join(pictures, `failed-${scenario}-${size}.png`) });
  process.exitCode = 1;
}
await browser.close();
process.stdin.destroy();
