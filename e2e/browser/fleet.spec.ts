import { readFile } from "node:fs/promises";
import { audit } from "./support/audit";
import { expect, open, pageHeader, region, test } from "./support/test";

test.beforeEach(({ node }) => node.run(["apply", "-f", "examples/rack"]));

const sheet = (text: string) => ({ name: "hosts.csv", mimeType: "text/csv", buffer: Buffer.from(text) });

test("the column picker maps headings, and a long preview still has its forecast", async ({ page, node }) => {
  const rows = Array.from(
    { length: 120 },
    (_, i) => `new-${i},eno1,02:00:00:07:00:${i.toString(16).padStart(2, "0")},`,
  );
  await open(page, node, "/hosts/import");
  await page.locator("input[type=file]").setInputFiles(sheet(`Box,nic,mac,Console\n${rows.join("\n")}10.0.0.200\n`));
  await expect(region(page, "Columns")).toContainText("It holds addresses");
  await page.getByLabel("Read Box as").selectOption("host");
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(region(page, "Problems")).toContainText("Console");

  await page.getByLabel("Read Console as").selectOption("bmc");
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(region(page, "What would follow")).toContainText(/120 hosts would fail.*new-99/);
  await page.getByRole("button", { name: "Show more of the 21 other changes" }).click();
  await expect(region(page, "IPaddr default/new-119-10-0-0-200")).toContainText("outOfBand: true");
});

test("a host is renamed, a subnet split and merged, and hosts are exported and deleted", async ({ page, node }) => {
  const dialog = page.getByRole("dialog");
  async function previewAnd(verb: string, shown: string) {
    await dialog.getByRole("button", { name: "Preview" }).click();
    await expect(dialog).toContainText(shown);
    await dialog.getByRole("button", { name: verb, exact: true }).click();
    await expect(dialog).toBeHidden();
  }

  const file = await node.run(["host", "file", "host-01"]);
  await open(page, node, "/hosts/default/host-01");
  await page.getByRole("button", { name: "Rename" }).click();
  await dialog.getByLabel("New name").fill("web-1");
  await audit(page);
  await previewAnd("Rename", "No host's file would change.");
  await expect(pageHeader(page)).toContainText("web-1");
  expect(await node.run(["host", "file", "web-1"])).toBe(file);

  await page.goto(`${node.url}/subnets/default/storage`);
  await page.getByRole("button", { name: "Split" }).click();
  await dialog.getByLabel("Name of the other half").fill("upper");
  await previewAnd("Split", "24 hosts would change");
  await expect(region(page, "Details")).toContainText("10.0.2.0/25");
  await page.getByRole("button", { name: "Merge" }).click();
  await dialog.getByLabel("The other subnet").fill("upper");
  await previewAnd("Merge", "Subnet default/upper");
  await expect(region(page, "Details")).toContainText("10.0.2.0/24");

  await page.goto(`${node.url}/hosts`);
  await page.getByRole("button", { name: "Export" }).click();
  await dialog.getByLabel("Format").selectOption("zone");
  await dialog.getByLabel("Domain").fill("example.org");
  const download = page.waitForEvent("download");
  await dialog.getByRole("button", { name: "Download" }).click();
  expect(await readFile(await (await download).path(), "utf8")).toContain("web-1 IN A 10.0.1.11");

  await page.getByRole("searchbox", { name: "Labels, such as rack=7" }).fill("!keep");
  await page.getByRole("button", { name: "Delete by label" }).click();
  await previewAnd("Delete by label", "24 objects deleted");
  await expect(page.getByText("No hosts yet")).toBeVisible();
});
