import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

function chromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = candidates.find(existsSync);
  if (!found) throw new Error("The browser tests need chromium on PATH. On Debian: apt-get install chromium");
  return found;
}

export default defineConfig({
  globalSetup: process.env.LAB_SIGN_IN_LINK ? undefined : "./support/build.ts",
  // Tests in e2e/lab run those, each once it has set up the hosts that it needs.
  testIgnore: process.env.LAB_SIGN_IN_LINK ? [] : "**/browser/lab/*",
  outputDir: process.env.LAB_OUTPUT ?? "../../test-results",
  reporter: "list",
  forbidOnly: !!process.env.CI,
  fullyParallel: true,
  workers: 2,
  // In the lab a page waits for real engines and databases, so it gets as long as the Go tests give those.
  timeout: process.env.LAB_SIGN_IN_LINK ? 300_000 : 120_000,
  expect: { timeout: process.env.LAB_SIGN_IN_LINK ? 60_000 : 20_000 },
  use: {
    viewport: { width: 1360, height: 860 },
    contextOptions: { reducedMotion: "reduce" },
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: chromium(),
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
    },
  },
});
