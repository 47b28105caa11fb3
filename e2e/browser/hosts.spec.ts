import { example, type Holdfast } from "./support/holdfast";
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
  await page.getByRole("searchbox").fill("host-07");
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
