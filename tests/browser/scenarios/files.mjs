// Attaching and downloading files, and hostile text. The runner fails on any alert and any request to another address.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

export default async function (app) {
  const { page } = app;
  const transfer = (name, type, bytes) =>
    page.evaluateHandle(
      ([name, type, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name, { type }));
        return data;
      },
      [name, type, [...bytes]],
    );
  await page.goto(app.link);
  await app.start();

  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), app.press("Attach files")]);
  const file = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
  await chooser.setFiles([file("my <b>notes.txt", "Picked text"), file("wrong.txt", "Removed text")]);
  const dropped = await transfer("windows.txt", "text/plain", Buffer.from("\ufeffDropped tëxt\r\n", "utf16le"));
  await page.dispatchEvent("#scroller", "drop", { dataTransfer: dropped });
  await app.message.evaluate(
    (field, clipboardData) => field.dispatchEvent(new ClipboardEvent("paste", { clipboardData })),
    await transfer("image.png", "image/png", readFileSync("chart.png")),
  );
  await app.press("Remove wrong.txt");
  for (const name of ["my <b>notes.txt", "windows.txt", "image.png"]) await app.button(`Remove ${name}`).waitFor();
  await page.reload();
  await app.button("Remove image.png").waitFor();
  await app.look("attachments");
  await app.send("<i>Look</i> at these.");
  await app.see("I have them.");
  assert.equal(await page.locator(".message p").innerText(), "<i>Look</i> at these.");
  await app.see("my <b>notes.txt", page.locator(".message"));

  await app.send("Show me yours.");
  await app.see("<script>alert(2)</script>", page.locator(".reply"));
  await app.press(/Read report\.html/);
  await app.see("alert", page.locator(".call"));
  for (const [name, width] of [
    ["Image 1", 192],
    ["chart.png", 192],
    ["chart.svg", 90],
  ]) {
    const image = page.getByRole("img", { name, exact: true });
    await image.scrollIntoViewIfNeeded();
    await page.waitForFunction(([it, width]) => it.naturalWidth === width, [await image.elementHandle(), width]);
  }
  assert.equal(await page.locator("#rows :is(script, b, i, [onerror], [href^=javascript]), .reply img").count(), 0);
  await app.see("a\ufffdb");
  await app.look("files");

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download report.html" }).click(),
  ]);
  assert.equal(download.suggestedFilename(), "report.html");
  assert.deepEqual(readFileSync(await download.path()), readFileSync("report.html"));
}
