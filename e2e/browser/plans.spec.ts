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
  expect(await shop(demo)).toContain("site east");
  await audit(page);

  await confirm(page, blocked, "Abort the failover");
  await expect(pageHeader(page)).toContainText("active");
  expect(await shop(demo)).toContain("site east");
});
