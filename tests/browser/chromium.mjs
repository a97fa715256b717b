// Starts the Chromium on the PATH. CXAGENT_TEST_NPM names the folder in which npm installed Playwright and axe-core.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

export const load = createRequire(join(process.env.CXAGENT_TEST_NPM, "index.js"));

export const SIZES = {
  desk: { viewport: { width: 1440, height: 900 } },
  phone: { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true },
};

/** It can reach nothing but this machine. */
export function launch(size) {
  const programs = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  // Without a mouse, a headless browser says that nothing can hover.
  const pointer = size === "desk" ? ["--blink-settings=primaryHoverType=2,availableHoverTypes=2"] : [];
  const args = [...pointer, "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return load("playwright-core").chromium.launch({ executablePath: programs.find(existsSync), args });
}
