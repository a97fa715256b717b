// Reviewing changes: both layouts, a comment, undoing a hunk, a file and all. Then landing and discarding a copy.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";

export default async function (app) {
  const { page } = app;
  const dialog = page.getByRole("dialog");
  const choose = async (name) => {
    await app
      .button(new RegExp(`^${name}`), dialog.locator(".files"))
      .last()
      .click();
    await app.see(name, dialog.locator(".pane > .head"));
  };
  const sides = async () =>
    Promise.all([".removed", ".added"].map((side) => dialog.locator(side).first().boundingBox()));
  await page.goto(app.link);
  await app.start();
  await app.send("Change things.");
  await app.press("Review changes");
  await app.see("verified by sh test.sh", dialog);
  await choose("long.py");

  await app.press("Side by side");
  const [left, right] = await sides();
  assert.ok(left.y === right.y && left.x < right.x);
  await app.look("review-split");
  await app.press("Inline");
  const [above, below] = await sides();
  assert.ok(above.y < below.y && above.x === below.x);

  await app.press("Comment on line 1");
  await page.keyboard.type("Keep it a number.");
  await app.press("Undo hunk");
  await app.see("Undid the hunk");
  assert.match(readFileSync("long.py", "utf8"), /^a1 = 'one'\n.*a30 = 30\n$/s);
  await page.reload();
  await choose("long.py");
  assert.equal(await page.getByLabel("Your comment on line 1").inputValue(), "Keep it a number.");
  await app.look("review");
  await app.press("Send comments (1)");
  await app.see("Noted.");

  await app.press("Changes");
  await choose("a.txt");
  await app.press("Undo file");
  await dialog.waitFor({ state: "hidden" });
  await page.locator(".view", { hasText: "a.txt" }).waitFor();
  assert.deepEqual([existsSync("a.txt"), existsSync("b.txt")], [false, true]);
  await app.press("Changes");
  await choose("long.py");
  await app.press("Undo file");
  await app.press(/^Overwrite/, await app.question("long.py has changed again"));
  await page.locator(".view", { hasText: "long.py" }).waitFor();
  await app.press("Changes");
  await choose("All files");
  await app.press("Undo all");
  await page.locator(".view", { hasText: "sum.sh" }).waitFor();
  assert.ok(!existsSync("b.txt") && readFileSync("sum.sh", "utf8").includes("$1 - $2"));

  await app.home();
  await app.start({ inCopy: true });
  await app.send("Fix it in a copy.");
  const card = await app.question("What should become of these changes?");
  await app.see("verified by sh test.sh", card);
  assert.ok(readFileSync("sum.sh", "utf8").includes("$1 - $2"));
  await app.look("land");
  await app.press(/^Land it Merge/, card);
  await app.see(/^Landed/);

  await app.home();
  await app.start({ inCopy: true });
  await app.send("Write something unwanted.");
  await app.press("Not now", await app.question("unwanted.txt"));
  await app.press("Land or discard…");
  await app.press(/^Discard it/, await app.question("unwanted.txt"));
  await app.press(/^Yes/, await app.question("cannot be undone"));
  await app.see(/discarded|deleted/i, page.locator("#rows"));
}
