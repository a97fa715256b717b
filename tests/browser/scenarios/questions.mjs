// A stepped form, a secret, permissions and a plan. On a desk, the permissions are answered by keys alone.

import assert from "node:assert/strict";

export default async function (app) {
  const { page } = app;
  await page.goto(app.link);
  await app.start();
  await app.send("Ask me things.");

  const form = await app.question("Which colour?");
  await app.press("Next", form);
  await form.getByLabel("Green").first().check();
  await app.look("form");
  await form.getByLabel("Another answer").first().fill("Teal");
  await page.keyboard.press("Enter");
  await form.getByRole("checkbox", { name: "Red" }).check();
  await form.getByRole("checkbox", { name: "Blue" }).check();
  await app.press("Next", form);
  await app.button("Move down", form).first().click();
  await app.look("order");
  await app.press("Next", form);
  await app.see("Green, Red, Blue", form);
  await app.look("answers");
  await app.press("Send answers", form);

  const secret = await app.question("To reach the database");
  await secret.locator("[type=password]").fill("hunter2-hunter2");
  await app.look("secret");
  await page.keyboard.press("Enter");

  const refused = await app.question("touch refused");
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage) + document.body.innerHTML)).includes("hunter2"));
  await app.look("permission");
  await refused.getByRole("textbox").fill("Use a note.");
  await page.keyboard.press("Enter");

  const write = await app.question("notes.py");
  await app.see("return", write.locator(".added .token-keyword"));
  await app.look("permission-diff");
  if (app.isPhone) {
    await app.press(/^Yes/, write);
    await app.press(/^Always/, await app.question("touch first"));
  } else {
    // A digit that is typed into the message answers nothing.
    await app.message.press("1");
    await app.draftIs("1");
    await page.keyboard.press("Alt+ArrowUp");
    await page.keyboard.press("1");
    await app.question("touch first");
    await page.keyboard.press("Alt+ArrowUp");
    await page.keyboard.press("3");
  }
  await app.see("Answered.");

  await app.send("/plan Make it add");
  const plan = await app.question("Make sum add.");
  await plan.getByLabel("Step", { exact: true }).first().fill("Read it twice");
  await app.button("Remove this step", plan).nth(1).click();
  await app.press("Move up", plan);
  await app.press("Add a step", plan);
  await page.keyboard.type("Tell me");
  await plan.getByLabel("A note for the model").fill("Be careful.");
  await app.look("plan");
  await app
    .button(/^Approve/, plan)
    .first()
    .click();
  await app.see("Planned.");
}
