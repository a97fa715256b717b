// One session in a terminal and a browser, through broken connections and restarts of the server.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

export default async function (app) {
  const { page } = app;
  const rows = page.locator("#rows");
  // The network between the page and the server, which the test can break.
  const line = { isDown: false, losesAnswers: false, cut: () => {} };
  await page.routeWebSocket("**/ui/socket", (socket) => {
    if (line.isDown) return socket.close();
    const server = socket.connectToServer();
    server.onMessage((message) => line.losesAnswers || socket.send(message));
    line.cut = () => Promise.all([socket.close(), server.close()]);
  });
  const notified = (text) => page.waitForFunction((text) => window.notifications.some((it) => it.includes(text)), text);
  await page.context().grantPermissions(["notifications"]);
  await page.addInitScript(() => {
    window.notifications = [];
    const show = ServiceWorkerRegistration.prototype.showNotification;
    ServiceWorkerRegistration.prototype.showNotification = async function (title, options) {
      await show.call(this, title, options);
      window.notifications.push(`${title} ${options.body}`);
    };
  });

  await page.goto(app.link);
  const entry = page.getByRole("link", { name: /From the terminal/ });
  await entry.click();
  await app.see("Begun in the terminal.", rows);
  await page.evaluate(() => {
    document.hasFocus = () => false;
  });
  await app.send("From the browser.");
  await app.please("see: Allow Shell?");
  await notified("From the terminal. Needs your answer: Shell touch asked");
  await app.press(/^Yes/, await app.question("touch asked"));
  await app.press(/^Yes/, await app.question("until ["));
  await app.see("waiting for go", page.locator(".output"));

  await app.please("stop: the server");
  await app.see("No connection");
  await app.look("offline");
  writeFileSync("../go", "");
  await app.please("see: Finished while the server was down.");
  await app.please("start: the server");
  await app.see("Finished while the server was down.", rows);

  line.isDown = true;
  await line.cut();
  await app.see("No connection");
  await app.send("From a tunnel.");
  await app.see("Waits for the connection");
  line.isDown = false;
  await app.see("Got the offline one.", rows);
  await notified("Done: Got the offline one.");

  line.losesAnswers = true;
  await app.send("From a bad line.");
  await app.please("see: Got the unconfirmed one.");
  await line.cut();
  line.losesAnswers = false;
  await app.see("Got the unconfirmed one.", rows);
  await page.locator("#outbox .waiting").waitFor({ state: "detached" });

  line.losesAnswers = true;
  await app.send("From a crash.");
  await app.please("see: Got the one before the crash.");
  await app.message.fill("From a draft.");
  await app.please("stop: the server");
  line.losesAnswers = false;
  await app.please("start: the server");
  await page.reload();
  await app.see("Got the one before the crash.", rows);
  await page.locator("#outbox .waiting").waitFor({ state: "detached" });
  await app.press("Send");
  await app.see("The last reply.", rows);
  assert.equal(await page.locator(".message").count(), 6);
  assert.equal(await page.locator(".reply").count(), 6);
}
