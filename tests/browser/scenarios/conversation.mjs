// From the printed link to a proved change, and what the composer can do.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

export default async function (app) {
  const { page } = app;
  await page.goto(new URL("/", app.link).href);
  await app.look("token");
  await page.goto(app.link);
  assert.ok(!page.url().includes("token"));
  await app.see("No sessions yet");
  await app.press("New session");
  await page.getByLabel("Folder", { exact: true }).fill("/");
  await app.press("Start");
  await app.see("outside web.roots");
  await app.press("Close");
  await app.start();

  const trust = await app.question("Do you trust");
  await app.look("trust");
  await app.press(/^Trust(?!.*sandbox)/, trust);
  await app.see("What should be done here?");
  await app.look("empty");

  await app.message.pressSequentially("Why does the test fail? See @tes");
  await page.getByRole("option", { name: "test.sh" }).click();
  await app.draftIs("Why does the test fail? See @test.sh ");
  await page.reload();
  await app.draftIs("Why does the test fail? See @test.sh ");
  await app.press("Send");

  await app.press(/^Yes/, await app.question("sh -x test.sh"));
  await app.see("test 0 = 4");
  await app.press(/^Yes/, await app.question("until ["));
  await app.see("waiting for go", page.locator(".output"));
  await app.send("Take me back.");
  await app.see("Queued");
  await app.look("working");
  await app.press("Take back");
  await app.draftIs("Take me back.");
  await app.send("Keep the comments.");
  await app.see("Queued");
  writeFileSync("../go", "");

  await app.see("verified by sh test.sh", page.locator(".verdict"));
  await app.see("$(($1 + $2))", page.locator(".diff .added"));
  await app.see("subtracted", page.locator(".prose strong"));
  await app.see("Adds two numbers", page.locator(".prose .token-comment"));
  await page.getByRole("cell", { name: "4" }).waitFor();
  await app.look("conversation");
  await app.press(/Read sum\.sh/);
  await app.see("The end.", page.locator(".call .code"));
  await app.press(/^Thought/);
  await app.see("The test calls sum.");

  if (app.isPhone) await app.press("Details");
  const panel = page.getByLabel("Details");
  for (const text of ["Plan 2/2", "/ 200,000", /^\$0\.\d\d$/, "sum.sh"]) await app.see(text, panel);
  if (app.isPhone) await app.look("details");
  await app.press("Statistics");
  await app.see("Tokens by model");
  await page.locator(".chart progress").first().waitFor();
  await app.look("stats");

  await app.message.pressSequentially("/con");
  await page.getByRole("option", { name: /^\/context/ }).waitFor();
  await app.look("completion");
  await app.send("/nosuch");
  await app.see("There is no command /nosuch");
  await app.draftIs("/nosuch");
  await app.send("!touch ran");
  await app.see("web.allow.shell");
  await app.draftIs("!touch ran");

  await page.getByLabel("Permission mode").selectOption("plan");
  await page.locator("#mode[data-value=plan]").waitFor();
  await app.press(/^Model:/);
  await app
    .button(/second-model/)
    .first()
    .waitFor();
  await app.look("picker");
  await page.getByLabel("Search this list").fill("other second");
  await page.locator(".items .option:has-text('scripted')").first().waitFor({ state: "detached" });
  await page.getByLabel("Search this list").press("Enter");
  await page.getByRole("heading", { name: /effort/i }).waitFor();
  await page.locator(".items .option").first().click();
  await app.button(/^Model: second-model/).waitFor();

  await app.send("Go on.");
  await app.see("This reply never");
  await app.press("Stop");
  await app.button("Stop").waitFor({ state: "hidden" });

  const before = page.url();
  await app.send("/new");
  await page.waitForURL((url) => url.href !== before);
  await app.lose("This reply never");
  await page.goBack();
  await app.see("subtracted");
}
