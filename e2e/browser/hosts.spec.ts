import { createHash } from "node:crypto";
import { join } from "node:path";
import { audit } from "./support/audit";
import { example, type Holdfast, repository } from "./support/holdfast";
import { expect, open, pageHeader, region, test } from "./support/test";

function editTemplate(node: Holdfast, from: string, to: string) {
  const template = example("rack/template.yaml");
  expect(template).toContain(from);
  return node.apply(template.replace(from, to));
}

const effectiveFile = (node: Holdfast, host: string) => node.run(["host", "file", host]);

test.beforeEach(({ node }) => node.run(["apply", "-f", "examples/rack"]));

test("a netplan change takes effect only once it is approved", async ({ page, node }) => {
  await open(page, node, "/hosts");
  await page.getByRole("searchbox", { name: "Name, address or MAC" }).fill("host-07");
  await expect(page.getByRole("link", { name: "host-08" })).toBeHidden();
  await page.getByRole("link", { name: "host-07" }).click();
  await expect(pageHeader(page)).toContainText("ready");

  await editTemplate(node, "id: 102", "id: 202");
  const candidate = region(page, "Candidate");
  await expect(candidate.getByRole("deletion")).toHaveText("id: 102");
  await expect(candidate.getByRole("insertion")).toHaveText("id: 202");
  expect(await effectiveFile(node, "host-07")).toContain("id: 102");

  await candidate.getByRole("button", { name: "Approve" }).click();
  await expect(pageHeader(page)).toContainText("ready");
  await expect(region(page, "Effective file")).toContainText("id: 202");
  expect(await effectiveFile(node, "host-07")).toContain("id: 202");
  expect(await effectiveFile(node, "host-08")).toContain("id: 102");

  await page.getByRole("link", { name: "History" }).click();
  await expect(region(page, "Revision 2")).toContainText("admin");

  await page.goto(`${node.url}/hosts/review`);
  await page.getByRole("button", { name: "Approve 23 hosts" }).click();
  await expect(page.getByText("No host awaits approval")).toBeVisible();
  expect(await effectiveFile(node, "host-08")).toContain("id: 202");
});

test("a risk is accepted for the change that was read, and for no other", async ({ page, node }) => {
  await editTemplate(node, "id: 101", "id: 201");
  await open(page, node, "/hosts/default/host-01");
  const approve = page.getByRole("button", { name: "Approve" });
  const accept = page.getByLabel("I accept the risk");
  await expect(approve).toHaveAccessibleDescription("Accept the risk first.");
  await accept.check();
  await expect(approve).toBeEnabled();

  await editTemplate(node, "id: 101", "id: 301");
  await expect(page.getByRole("insertion")).toHaveText("id: 301");
  await expect(accept).not.toBeChecked();
  await expect(approve).toHaveAccessibleDescription("Read the new change first.");

  await page.getByLabel("I have read the new one").check();
  await accept.check();
  await approve.click();
  await expect(region(page, "Effective file")).toContainText("id: 301");
});

test("on a phone, the inbox approves one request and rejects another", async ({ page, node }) => {
  const comment = "<b>not</b> during the freeze";
  await page.setViewportSize({ width: 390, height: 800 });
  await editTemplate(node, "id: 102", "id: 202");
  await open(page, node);
  await page.getByRole("button", { name: "Menu" }).click();
  await page.getByRole("link", { name: "Approvals 24" }).click();

  await page.getByRole("link", { name: "host-03" }).click();
  await page.getByRole("button", { name: "Approve" }).click();
  await expect(pageHeader(page)).toContainText("approved");
  expect(await effectiveFile(node, "host-03")).toContain("id: 202");

  await page.goBack();
  await expect(page.getByText("23 requests")).toBeVisible();
  await page.getByRole("link", { name: "host-04" }).click();
  await page.getByRole("textbox", { name: "Comment" }).fill(comment);
  await page.getByRole("button", { name: "Reject" }).click();
  await expect(region(page, "Decisions and comments")).toContainText(comment);
  expect(await effectiveFile(node, "host-04")).toContain("id: 102");
});

/** Speaks for a host's agent, which applies whatever it is sent. */
async function agentOf(node: Holdfast, host: string) {
  const token = (await node.run(["token", "create", "--host", host])).trim();
  let hash = createHash("sha256")
    .update(await effectiveFile(node, host))
    .digest("hex");
  const report = async () => {
    const answer = await fetch(`${node.url}/api/v1/agent/report`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ digest: hash, applied: hash }),
    });
    const { order } = await answer.json();
    hash = order?.hash ?? hash;
    return !!order;
  };
  await report();
  return report;
}

test("a change to the template is rolled over the rack, a canary first", async ({ page, node }) => {
  const agents = [];
  for (let i = 1; i <= 24; i++) agents.push(await agentOf(node, `host-${String(i).padStart(2, "0")}`));
  const applied = async () => {
    const ordered = await Promise.all(agents.map((report) => report()));
    return (await Promise.all(agents.filter((_, at) => ordered[at]).map((report) => report()))).length;
  };

  await open(page, node, "/subnets");
  await page.getByRole("link", { name: "Edit bonded" }).click();
  const text = page.getByLabel("Netplan template");
  const before = await text.inputValue();
  await text.fill(before.replace("{{mac 3}}", "{{mac 9}}"));
  await expect(region(page, "Rendered")).toContainText(/line 20/i);
  await audit(page);
  await text.fill(before.replace("id: 102", "id: 202"));
  await expect(region(page, "Rendered")).toContainText("id: 202");
  await page.getByRole("button", { name: "Preview" }).click();
  await audit(page);
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page).not.toHaveURL(/edit/); // until then, leaving the page would ask first

  await page.getByRole("link", { name: "Hosts", exact: true }).click();
  await page.getByRole("link", { name: "Review 24 changes" }).click();
  await page.getByRole("button", { name: "Approve 24 hosts" }).click();
  await expect(region(page, "Progress")).toContainText("0 of 24 hosts confirmed");
  await expect(region(page, "Progress")).toContainText("applying");
  expect(await applied()).toBe(1);
  await page.getByRole("button", { name: "Pause" }).click();
  await expect(pageHeader(page)).toContainText("paused");
  expect(await applied()).toBe(0);
  await expect(region(page, "Progress")).toContainText("1 of 24 hosts confirmed");
  await audit(page);

  await page.getByRole("button", { name: "Resume" }).click();
  await expect(async () => {
    await applied();
    await expect(pageHeader(page)).toContainText("done", { timeout: 200 });
  }).toPass();
  await expect(region(page, "Progress")).toContainText("24 of 24 hosts confirmed");
  await page.getByRole("link", { name: "Rollouts", exact: true }).first().click();
  await audit(page);
});

test("a spreadsheet is imported, and the search box finds its host by address", async ({ page, node }) => {
  await open(page, node, "/hosts/import");
  await page.locator("input[type=file]").setInputFiles(join(repository, "examples/hosts.csv"));
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(page.getByRole("main")).toContainText("web-2");
  await audit(page);
  await page.getByRole("button", { name: "Import", exact: true }).click();
  await expect.poll(() => node.run(["get", "hosts"])).toContain("10.0.1.57");

  await page.keyboard.press("Control+K");
  await page.getByPlaceholder("A name, an address or a MAC").fill("10.0.1.57");
  await expect(page.getByRole("dialog").getByRole("option").first()).toContainText("web-2");
  await audit(page);
  await page.keyboard.press("Enter");
  await expect(pageHeader(page)).toContainText("web-2");
});
