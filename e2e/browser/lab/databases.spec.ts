// e2e/lab/databases runs this at a witness. Site east has a primary, and site west has no server.

import type { Page } from "@playwright/test";
import { audit } from "../support/audit";
import { expect, openInLab, region, test } from "../support/test";

async function confirm(page: Page, button: string, verb: string) {
  await page.getByRole("button", { name: button }).click();
  await page.getByRole("dialog").getByRole("textbox").fill("orders");
  await page.getByRole("dialog").getByRole("button", { name: verb }).click();
}

test("a database is protected from a form, and its servers are restarted", async ({ page }) => {
  await openInLab(page, "/plans");
  await page.getByRole("link", { name: "Protect a database" }).click();
  await page.getByRole("textbox", { name: "Plan" }).fill("orders");
  await page.getByRole("checkbox", { name: "east", exact: true }).check();
  await page.getByRole("checkbox", { name: "west", exact: true }).check();
  await page.getByLabel("Fence of site east").fill("ipmi://holdfast@10.0.9.1");
  await page.getByLabel("The BMCs' secret").fill("local:bmc");
  await page.getByRole("button", { name: "Inspect" }).click();
  await expect(page.getByRole("alert")).toContainText("Name the fence of site west");
  await expect(page.getByRole("button", { name: "Make these changes" })).toBeDisabled();

  await page.getByLabel("Fence of site west").fill("ipmi://holdfast@10.0.9.2");
  await expect(region(page, "What would change")).toBeHidden();
  await page.getByRole("button", { name: "Inspect" }).click();
  await expect(region(page, "What would change")).toContainText("start.conf to manual");
  await audit(page);
  await confirm(page, "Make these changes", "Protect");

  await expect(region(page, "2. Rebuild of site west")).toContainText("It took");
  const servers = region(page, "PostgreSQL");
  await expect(servers.getByRole("row", { name: "west" })).toContainText("standby");
  await expect(servers).toContainText("At site east: a restart would change wal_log_hints");
  await audit(page);
  await confirm(page, "Restart the servers", "Restart");
  await expect(region(page, "3. Restart, beginning at site west")).toContainText("It took");
  await expect(servers).not.toContainText("wal_log_hints");
});
