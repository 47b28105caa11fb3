import { audit } from "./support/audit";
import { freeAddress, Holdfast } from "./support/holdfast";
import { protect, startSites } from "./support/sites";
import { button, confirmAs, expect, follow, open, pageHeader, press, region, test } from "./support/test";

test("nodes are invited and removed, and without quorum nothing is offered that would be refused", async ({ page }) => {
  const node = new Holdfast();
  const sites = await startSites();
  const others = { b: new Holdfast(), c: new Holdfast(), d: new Holdfast() };
  const dialog = page.getByRole("dialog");
  const row = (name: string) => page.getByRole("row").filter({ has: page.getByRole("cell", { name, exact: true }) });
  try {
    await node.serve("--cluster-listen", await freeAddress());
    await protect(node, sites.url);
    await open(page, node, "/cluster");
    await expect(region(page, "Doctor, on node node-1")).toContainText("backup");
    for (const [name, other] of Object.entries(others)) {
      await press(page, "Invite a node");
      await press(dialog, "Make an invite");
      await other.join(node, name, await dialog.locator("code").first().innerText());
      await press(dialog, "Done");
      await expect(row(name)).toContainText("voter");
    }

    await press(row("node-1"), "Remove");
    await expect(dialog).toContainText("This node serves the page that you are on");
    await press(dialog, "Cancel");
    await press(row("d"), "Remove");
    await expect(dialog).not.toContainText("serves the page");
    await confirmAs(page, "d", "Remove");
    await expect(row("d")).toBeHidden();

    await others.c.stop();
    await expect(page.getByText("With 1 of 3 nodes away")).toBeVisible();
    await audit(page);
    await others.b.stop();
    await expect(pageHeader(page)).toContainText("no quorum");
    for (const action of [button(page, "Invite a node"), button(row("b"), "Remove")]) {
      await expect(action).toHaveAccessibleDescription(/no quorum/);
    }

    await follow(page, "Plans");
    await follow(page, "shop");
    for (const name of ["Fail over to site west", "Switch over to site west", "Fence site west", "Pause"]) {
      await expect(button(page, name)).toHaveAccessibleDescription(/no quorum/);
    }
    await press(page, "Drill now");
    await expect(page.getByRole("table", { name: "Observations" })).toBeVisible();
    await expect(region(page, "Could it fail over now?")).toContainText("To site west: no");
    await audit(page);
  } finally {
    await Promise.all([node, ...Object.values(others)].map((one) => one.remove()));
    sites.close();
  }
});
