import { example } from "./support/holdfast";
import { expect, open, region, test } from "./support/test";

const subnet = (range: string) => `apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata:
  name: lab
spec:
  cidr: 10.9.0.0/24
  includeRanges:
    - ${range}
`;

test("an empty install leads to Apply, which marks mistakes, previews and then stores", async ({ page, node }) => {
  await open(page, node);
  await region(page, "Get started").getByRole("link", { name: "Apply" }).click();
  const editor = page.getByRole("textbox", { name: "YAML" });
  const preview = page.getByRole("button", { name: "Preview" });
  const apply = page.getByRole("button", { name: "Apply" });

  await editor.fill(subnet("10.9.0.90-10.9.0.10"));
  await preview.click();
  await expect(region(page, "Problems")).toContainText("ends before it starts");
  await page.getByRole("button", { name: "Line 8" }).click();
  await expect(editor).toBeFocused();

  await editor.fill(subnet("10.9.0.10-10.9.0.90"));
  await preview.click();
  await expect(region(page, "Subnet default/lab")).toContainText("10.9.0.10-10.9.0.90");
  expect((await node.json("get", "subnet")).items).toEqual([]);

  await editor.fill(subnet("10.9.0.10-10.9.0.50"));
  await expect(apply).toHaveAccessibleDescription("Preview the changes first.");
  await preview.click();
  await apply.click();
  await expect(region(page, "Progress")).toContainText("Everything is in place");
  expect((await node.json("get", "subnet", "lab")).spec.includeRanges).toEqual(["10.9.0.10-10.9.0.50"]);

  await page.getByRole("link", { name: "Activity" }).click();
  await page.getByRole("row", { name: "Subnet default/lab" }).getByRole("link").click();
  await page.reload();
  await expect(page.getByRole("dialog")).toContainText("10.9.0.10-10.9.0.50");
});

test("a ControlPlane shows no secret, says what is missing, and is deleted by name", async ({ page, node }) => {
  const manifest = example("controlplane.yaml");
  const password = /password: "?([^"\s]+)/.exec(manifest)[1];
  await open(page, node, "/apply");
  await page
    .getByLabel("Files")
    .setInputFiles({ name: "plane.yaml", mimeType: "text/yaml", buffer: Buffer.from(manifest) });
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(page.getByRole("figure", { name: "Diff" })).toContainText("***");
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(region(page, "Progress")).toContainText("failed");

  await page.getByRole("link", { name: "Control plane" }).click();
  await expect(region(page, "Docker engine")).toContainText("not available");
  await expect(region(page, "Manifest")).toContainText("***");
  await expect(page.getByRole("main")).not.toContainText(password);

  const { name } = await node.json("controlplane", "get");
  await page.getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("dialog")).toContainText("volumes are removed");
  await page.getByLabel(`Type ${name} to confirm`).fill(name);
  await page.keyboard.press("Enter");
  await expect(page.getByText("This node runs no ControlPlane")).toBeVisible();
});
