// The cards of a worker and of another agent, their own views, and the tab that lists them.

import assert from "node:assert/strict";

export default async function (app) {
  const { page } = app;
  await page.goto(app.link);
  await app.start();
  await app.send("Ask around.");
  await app.see("Both are back.");

  const [own, other] = [app.button(/Find the sum/), app.button(/Review the parser/)];
  assert.match(
    await own.innerText(),
    /Worker\s+explore · Find the sum\s+done · scripted · 1 call · \S+\s+It is in sum.sh.\nLine two.\nLine three.$/,
  );
  assert.match(
    await other.innerText(),
    /◎ Agent\s+codex · Review the parser\s+done · gpt-5 · \S+\s+The parser is sound.$/,
  );
  await app.look("worker-cards");

  await own.click();
  for (const text of ["Where is sum defined?", "sum.sh", "Line four."]) await app.see(text, page.locator("#rows"));
  await app.look("worker");
  await app.press("Back to the conversation");
  await app.see("Both are back.");

  await app.press(/^Workers/);
  await page.locator("#workers .worker").nth(1).waitFor();
  await app.look("workers");
  await other.click();
  await page.reload();
  await app.see("codex exec -m gpt-5 'Review the parser'", page.locator("#part-intro"));
  await app.see("reading files", page.locator("#part-intro"));
  await app.look("other-agent");
}
