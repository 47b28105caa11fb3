import { test as base, expect, type Locator, type Page, type TestInfo } from "@playwright/test";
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
        /^\/(graphql$|api\/v1\/(images\/load|controlplane\/(backup|restore))$|auth\/|assets\/|favicon)/.test(pathname);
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

/** The same for the node that a test in e2e/lab has started. It returns the node's address. */
export async function openInLab(page: Page, path: string) {
  const link = new URL(process.env.LAB_SIGN_IN_LINK ?? "");
  await page.request.get(link.href);
  await page.goto(link.origin + path);
  return link.origin;
}

export async function signIn(page: Page, url: string, name: string, password: string) {
  await page.goto(url);
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password", { exact: true }).fill(password);
  await page.getByRole("button", { name: "Sign in", exact: true }).click();
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("live");
}

export const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first().click();
export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const press = (within: Page | Locator, name: string) => button(within, name).click();

/** Types the name that an open dialog asks for, and goes ahead. */
export async function confirmAs(page: Page, name: string, verb: string) {
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("to confirm").fill(name);
  await press(dialog, verb);
  await expect(dialog).toBeHidden();
}

export function region(page: Page, name: string | RegExp) {
  return page.getByRole("region", { name, exact: true });
}

/** The page's title and the states beside it. */
export function pageHeader(page: Page) {
  return page.getByRole("heading", { level: 1 }).locator("..");
}
