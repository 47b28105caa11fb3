import { test as base, expect, type Page, type TestInfo } from "@playwright/test";
import { Holdfast } from "./holdfast";

interface Fixtures {
  /** An empty node. */
  node: Holdfast;
  /** `holdfast demo`: a rack of hosts, and a plan that protects two real processes. */
  demo: Holdfast;
}

async function running(command: "serve" | "demo", use: (node: Holdfast) => Promise<void>, info: TestInfo) {
  const node = new Holdfast();
  try {
    await node[command]();
    await use(node);
  } finally {
    await node.remove();
    if (info.status !== info.expectedStatus) await info.attach("node's log", { body: node.log });
  }
}

export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  node: ({}, use, info) => running("serve", use, info),
  // biome-ignore lint/correctness/noEmptyPattern: as above
  demo: ({}, use, info) => running("demo", use, info),

  // Every test also fails on an uncaught error, a breach of the content policy, or a request to anything else.
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => {
      const { origin, pathname } = new URL(request.url());
      if (request.isNavigationRequest()) return;
      const allowed =
        origin === new URL(page.url()).origin &&
        /^\/(graphql$|api\/v1\/images\/load$|auth\/|assets\/|favicon)/.test(pathname);
      if (!allowed) faults.push(`asked for ${request.url()}`);
    });
    await use(page);
    expect(faults).toEqual([]);
  },
});

export { expect };

/** Signs in with the node's link, opens a page, and waits until it is shown and live. */
export async function open(page: Page, node: Holdfast, path = "/") {
  await page.request.get(node.signInLink);
  await page.goto(node.url + path);
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("live");
  await expect(page.locator("h1")).toBeVisible();
}

export function region(page: Page, name: string | RegExp) {
  return page.getByRole("region", { name, exact: true });
}

/** The page's title and the states beside it. */
export function pageHeader(page: Page) {
  return page.getByRole("heading", { level: 1 }).locator("..");
}
