// e2e/lab runs this. Two hosts have real agents, and a change waits that cuts them off.

import { audit } from "../support/audit";
import { confirmAs, expect, openInLab, pageHeader, press, region, test } from "../support/test";

test("a rollout stops at the canary that went back, and is canceled", async ({ page }) => {
  await openInLab(page, "/hosts/review");
  await page.getByLabel("I accept the risk").check();
  await press(page, "Approve 2 hosts");
  await expect(pageHeader(page)).toContainText("stopped", { timeout: 60_000 });
  await expect(region(page, "Progress").getByRole("listitem")).toHaveText([
    /did not reach Holdfast.*reverted/,
    /waiting/,
  ]);
  await audit(page);

  await press(page, "Cancel the rollout");
  await confirmAs(page, await page.locator("h1").innerText(), "Cancel the rollout");
  await expect(pageHeader(page)).toContainText("canceled");
});
