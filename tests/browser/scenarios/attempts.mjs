// Comparing two attempts that both fail their check, and landing one of them later.

import assert from "node:assert/strict";

export default async function (app) {
  const { page } = app;
  await page.goto(app.link);
  await app.start();
  await app.send("/tries 2 Make it add.");
  const choice = await app.question("Tries");
  for (const text of ["$1 / $2", "$1 % $2"]) await app.see(text, choice.locator(".added"));
  await app.look("compare");
  await app.press("Not now", choice);

  const attempts = page.getByRole("list", { name: "Attempts" }).getByRole("listitem");
  await attempts.nth(1).waitFor();
  await page.reload();
  assert.match(await attempts.nth(1).innerText(), /Try 2\s+scripted\s+the check failed/);
  await app.look("attempts");
  await app.press("See its changes…");
  await app.press(/^Land it Merge/, await app.question("$1 % $2"));
  await app.see(/^Landed/);
}
