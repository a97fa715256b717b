// A password over HTTPS, and the list of all sessions: its order, searching, stopping and resuming.

import assert from "node:assert/strict";

export default async function (app) {
  const { page } = app;
  const entries = page.locator("#part-sessions li");
  await page.goto(app.link);
  await page.getByLabel("Name").fill("Me ");
  await page.getByLabel("Password").fill("a plain password");
  await app.look("login");
  await page.keyboard.press("Enter");
  await entries.nth(3).waitFor();
  assert.ok((await page.context().cookies())[0].secure);

  const texts = await entries.allInnerTexts();
  assert.match(texts[0], /Add a page\s+waiting\s+Shell touch asked\s+~\/projects\/site/);
  assert.match(texts[1], /Run the slow tests\s+working\s+Shell echo/);
  assert.match(texts[3], /Make sum add\s+done\s+It adds now.*1 file changed · verified by sh test.sh/s);
  assert.equal(await page.title(), "(1) cxagent");
  await app.look("overview");

  await app.press("Stop the session Run the slow tests");
  await app.see("stopped", entries.filter({ hasText: "slow tests" }));
  await app.press("New session");
  await page.getByLabel("Folder", { exact: true }).fill("~/projects/s");
  await app.button("~/projects/server/").waitFor();
  await app.button("~/projects/reports/").waitFor({ state: "detached" });
  await app.look("start");
  await page.keyboard.press("Escape");

  await page.keyboard.press("Control+k");
  await page.keyboard.type("zebra");
  await entries.nth(1).waitFor({ state: "detached" });
  await entries.filter({ hasText: "Make sum add" }).waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await app.see("It adds now", page.locator("#rows"));
  await app.send("Go on.");
  await app.press(/^Do not trust/, await app.question("Do you trust"));
  await app.see("Resumed.", page.locator("#rows"));

  if (app.isPhone) await app.press("Details");
  await app.press("Stop this session");
  await app.press("Resume");
  await app.lose("has been stopped");
  await app.press("Stop this session");
  await app.see("has been stopped");
  await app.send("Once more.");
  if (app.isPhone) await app.press(/^Conversation/);
  await app.see("Resumed by a message.", page.locator("#rows"));
  await app.home();

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await app.press("Switch between dark and light");
  await page.reload();
  assert.notEqual(await background(), dark);

  const { errors, data } = await (await page.context().newCDPSession(page)).send("Page.getAppManifest");
  const manifest = JSON.parse(data);
  assert.deepEqual([errors, manifest.display], [[], "standalone"]);
  for (const { src, sizes } of manifest.icons) {
    const size = await page.evaluate(async (src) => {
      const { width, height } = await createImageBitmap(await (await fetch(src)).blob());
      return `${width}x${height}`;
    }, src);
    assert.equal(size, sizes);
  }
  await app.press("Sign out");
  await app.see("Sign in to cxagent");
}
