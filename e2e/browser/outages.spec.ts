// In an outage, no page shows good news that it does not have.

import { audit } from "./support/audit";
import { protect, startSites } from "./support/sites";
import { test as base, button, confirmAs, expect, follow, open, pageHeader, press, region } from "./support/test";

const test = base.extend<{ sites: Awaited<ReturnType<typeof startSites>> }>({
  sites: async ({ node }, use) => {
    const sites = await startSites();
    await protect(node, sites.url, { recheck_seconds: 1 });
    await use(sites);
    sites.close();
  },
});

test("a broken fence shows in the drill, the dialog and the controller", async ({ page, node, sites }) => {
  await open(page, node, "/plans/shop");
  const drill = region(page, "Could it fail over now?");
  await expect(drill).toContainText("To site west: yes");
  await expect(page.getByRole("list", { name: "Replication" })).toHaveText("east replicates to west");
  await expect(button(page, "Return site west to standby")).toBeHidden();

  sites.answers["power east"] = undefined;
  await press(page, "Drill now");
  await expect(drill).toContainText("To site west: no");
  await press(page, "Fail over to site west");
  await expect(page.getByRole("dialog")).toContainText(/It would not finish:.*power-east/);
  await press(page, "Cancel");
  await expect(pageHeader(page)).toContainText("needs a look");

  await follow(page, "lab");
  await press(page, "List resources");
  await expect(page.getByRole("alert")).toContainText("cannot list its resources");
  sites.resources = [];
  await press(page, "List resources");
  await expect(region(page, "Check")).toContainText("It lists no resources");
  await press(page, "Test connection");
  await expect(pageHeader(page)).toContainText("failing");
  await audit(page);
  sites.answers["power east"] = { state: "unfenced" };
  await expect(pageHeader(page)).toContainText("ready");
});

test("two active sites are red in the list, and a pause ends at a time that can be read", async ({
  page,
  node,
  sites,
}) => {
  await open(page, node, "/plans/shop");
  await press(page, "Pause");
  await press(page.getByRole("dialog"), "Pause");
  await expect(page.getByText("has paused it until")).not.toContainText(/\d\dT\d\d/);
  sites.answers["role west"] = { state: "active" };
  await follow(page, "Plans");
  await expect(page.getByRole("row", { name: "shop" })).toContainText("two sites may be active");
});

test("a loss of data is accepted with the lag in sight", async ({ page, node, sites }) => {
  sites.answers["data west"] = { state: "ready", lag_seconds: 41.2 };
  await open(page, node, "/plans/shop");
  await press(page, "Fail over to site west");
  await confirmAs(page, "shop", "Fail over to site west");
  await press(page, "Accept a loss of data");
  const seconds = page.getByLabel("The seconds of writes that may be lost");
  await expect(seconds).toHaveAccessibleDescription("Its measured lag is 42 s.");
  await seconds.fill("60");
  await page.getByLabel("Reason").fill("the orders are in the mail too");
  await confirmAs(page, "shop", "Accept the loss");
  await expect(page.getByRole("figure", { name: "Where the time went" })).toBeVisible();
  await expect(button(page, "Return site east to standby")).toHaveAccessibleDescription(/boots_fenced/);
  await audit(page);
});
