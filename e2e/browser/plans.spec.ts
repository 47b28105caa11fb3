import type { Locator, Page } from "@playwright/test";
import { audit } from "./support/audit";
import type { Holdfast } from "./support/holdfast";
import { expect, open, pageHeader, region, test } from "./support/test";

const shop = async (demo: Holdfast) => (await fetch(demo.announced.serviceURL)).text();

async function confirm(page: Page, within: Locator, name: string) {
  await within.getByRole("button", { name }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("button", { name })).toHaveAccessibleDescription("Type shop first.");
  await dialog.getByRole("textbox").fill("shop");
  await dialog.getByRole("button", { name }).click();
}

test("the demo's change is approved, and its plan fails over", async ({ page, demo }) => {
  await open(page, demo);
  await audit(page);
  await page.getByRole("link", { name: "Approvals 1" }).click();
  await page.getByRole("link", { name: "host-07" }).click();
  await page.getByRole("button", { name: "Approve" }).click();
  await expect(pageHeader(page)).toContainText("approved");
  expect(await demo.run(["host", "file", "host-07"])).toContain("02:00:00:09:07:02");

  await page.getByRole("link", { name: "Plans", exact: true }).click();
  await page.getByRole("link", { name: "Web shop" }).click();
  expect(await shop(demo)).toContain("site east");
  await confirm(page, region(page, "Site west"), "Fail over to site west");
  await expect(region(page, "2. Failover to site west")).toContainText("It took");
  await expect(page.getByRole("list", { name: "Timeline" })).toContainText("Verified that power-east is fenced");
  await expect(page.getByRole("list", { name: "Services" })).toContainText("points at site west");
  expect(await shop(demo)).toContain("site west");
  await audit(page);
});

test("a jammed switch blocks the plan, with the reason beside the ways out", async ({ page, demo }) => {
  await fetch(`${demo.announced.labURL}/stuck/east`, { method: "PUT" });
  await open(page, demo, "/plans/shop");
  await confirm(page, region(page, "Site west"), "Fail over to site west");
  const blocked = region(page, "Blocked");
  await expect(blocked).toContainText("power-east not verified");
  expect(await shop(demo)).toContain("no site is serving");
  await expect(blocked.getByRole("listitem").nth(1)).toContainText(/^Abort the failover.*It would finish/);
  await audit(page);

  await confirm(page, blocked, "Abort the failover");
  await expect(pageHeader(page)).toContainText("active");
  expect(await shop(demo)).toContain("site east");
});

test("with a dead BMC, two people's word takes the plan to active", async ({ page, browser, demo }) => {
  await demo.run(["delete", "plan", "shop"]);
  expect(await demo.run(["get", "approvals"])).toContain("shop");
  await fetch(`${demo.announced.labURL}/dead/east`, { method: "PUT" });
  await open(page, demo, "/plans/shop");
  await confirm(page, region(page, "Site west"), "Fail over to site west");
  const blocked = region(page, "Blocked");
  await expect(blocked.getByRole("listitem").filter({ hasText: "to site east" })).toContainText("would not finish");
  await expect(blocked).not.toContainText("Open the request");
  await expect(blocked.getByRole("listitem").nth(1)).toContainText("Attest that power-east is off");
  await blocked.getByRole("button", { name: "Attest that power-east is off" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("How do you know?").fill("The room is dark.");
  await dialog.getByLabel("to confirm").fill("shop");
  await audit(page);
  await dialog.getByRole("button", { name: "Attest" }).click();
  await expect(blocked).toContainText("waits for another person");
  await audit(page);

  await blocked.getByRole("link", { name: "Open the request" }).click();
  await expect(page.getByRole("button", { name: "Approve" })).toBeDisabled();
  const evidence = region(page, "Evidence, as it stands now");
  await expect(region(page, "Site east")).toContainText(/power-east.*(failed|unknown|fencing)/i);
  await expect(evidence).toContainText("two sites are active");
  await expect(evidence.getByRole("link", { name: "Web shop" })).toBeVisible();
  await expect(region(page, "Request")).not.toContainText("Digest");
  await audit(page);
  const phone = await (await browser.newContext({ viewport: { width: 390, height: 800 } })).newPage();
  await phone.goto(page.url());
  await phone.getByLabel("Name").fill("colleague");
  await phone.getByLabel("Password", { exact: true }).fill(demo.announced.password);
  await phone.getByRole("button", { name: "Sign in", exact: true }).click();
  await expect(phone.getByRole("main")).toContainText("The room is dark.");
  await phone.getByRole("button", { name: "Approve" }).click();

  await page.goBack();
  await expect(pageHeader(page)).toContainText("active, a fence is owed");
  expect(await shop(demo)).toContain("site west");
  await audit(page);
  await page.getByRole("link", { name: "Overview" }).click();
  await expect(region(page, "Needs a person")).toContainText("Site east has not been confirmed fenced");
});
