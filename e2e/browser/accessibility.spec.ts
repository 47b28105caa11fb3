import type { Page } from "@playwright/test";
import { audit } from "./support/audit";
import { example } from "./support/holdfast";
import { expect, open, region, test } from "./support/test";

/** Follows a link, and audits the page once it shows the text. */
async function visit(page: Page, link: string | RegExp, shows: string) {
  await page.getByRole("link", { name: link, exact: true }).first().click();
  await expect(page.getByRole("main")).toContainText(shows);
  await audit(page);
}

test("sign-in, an empty install, Apply and the control plane pass axe", async ({ page, node }) => {
  await page.goto(`${node.url}/sign-in?error=link`);
  await expect(page.getByLabel("Name")).toBeFocused();
  await audit(page);

  await open(page, node, "/nowhere");
  await expect(page.getByRole("heading", { name: "Not found" })).toBeVisible();
  await audit(page);
  await visit(page, "Overview", "Get started");
  await visit(page, "Apply", "Paste YAML");

  await page.getByRole("textbox", { name: "YAML" }).fill(example("controlplane.yaml").replace("logLevel", "logLevle"));
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(region(page, "Problems")).toBeVisible();
  await audit(page);

  await node.apply(example("controlplane.yaml"), "--no-wait");
  await visit(page, "Control plane", "not running as declared");
  await page.getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("textbox", { name: "to confirm" })).toBeFocused();
  await audit(page);
});

test("hosts, subnets, approvals and activity pass axe", async ({ page, node }) => {
  await node.run(["apply", "-f", "examples/rack"]);
  await node.apply(example("rack/template.yaml").replace("id: 101", "id: 201"));
  await open(page, node);
  await visit(page, "Hosts", "host-24");
  await visit(page, "Review 24 changes", "High risk");
  await visit(page, "host-01", "Candidate");
  await visit(page, "History", "Revision 1");
  await visit(page, "Subnets", "Templates");
  await visit(page, "lcm", "10.0.1.11");
  await visit(page, /^Approvals/, "24 requests");
  await visit(page, /host-02/, "Digest");
  await visit(page, "Activity", "L2Template");
});

test("controllers, the cluster and access pass axe", async ({ page, demo }) => {
  await open(page, demo);
  await visit(page, "Plans", "Web shop");
  await visit(page, "Controllers", "external");
  await visit(page, "lab", "power");
  await visit(page, "Cluster", "witness");
  await visit(page, "Access", "Tokens");
  for (const view of ["Users", "Secrets", "Policy and webhooks"]) await visit(page, view, view);
});

test("the keyboard alone gets to a page, into a dialog and out again", async ({ page, node }) => {
  await node.apply(example("controlplane.yaml"), "--no-wait");
  await open(page, node);
  await page.keyboard.press("Tab");
  await expect(page.getByRole("link", { name: "Skip to content" })).toBeFocused();

  await page.getByRole("link", { name: "Control plane", exact: true }).press("Enter");
  const remove = page.getByRole("button", { name: "Delete" });
  await expect(remove).toBeVisible();
  for (const name of ["Edit", "Restart", "Pull and restart", "Delete"]) {
    await page.keyboard.press("Tab");
    await expect(page.locator(":focus")).toHaveText(name);
  }

  await page.keyboard.press("Enter");
  await expect(page.getByRole("textbox", { name: "to confirm" })).toBeFocused();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await expect(page.getByRole("tooltip")).toHaveText("Type pot first.");

  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Escape");
  await expect(remove).toBeFocused();
});
