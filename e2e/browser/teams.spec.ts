import { audit } from "./support/audit";
import { example } from "./support/holdfast";
import { button, confirmAs, expect, follow, press, signIn, test } from "./support/test";

const password = "a long enough password";

test("a team is offered its own objects alone, and prunes them", async ({ page, node }) => {
  await node.run(["apply", "-f", "examples/rack", "-f", "examples/pipeline/manifests"]);
  await node.run(["user", "add", "storer", "--role", "viewer", "--password-stdin"], password);
  await node.apply(
    "{apiVersion: holdfast/v1, kind: RoleBinding, metadata: {name: storage}, spec: {role: operator, users: [storer], namespaces: [storage]}}",
  );
  await signIn(page, `${node.url}/hosts/default/host-01`, "storer", password);
  await expect(button(page, "Delete")).toHaveAccessibleDescription("You are an operator of namespace storage only.");
  await expect(page.getByRole("link", { name: "Edit" })).toHaveCount(0);

  await page.goto(`${node.url}/hosts/storage/ceph-2`);
  await expect(page.getByRole("link", { name: "Edit" })).toBeVisible();
  await press(page, "Delete");
  await page.getByRole("dialog").getByLabel("Reason").fill("it is sold");
  await confirmAs(page, "ceph-2", "Delete");
  await expect.poll(() => node.run(["audit", "export", "--action", "delete"])).toContain("it is sold");

  await page.goto(`${node.url}/apply`);
  await page.getByRole("textbox", { name: "YAML" }).fill(example("pipeline/manifests/network.yaml"));
  await page.getByLabel("Labels to prune").fill("repo=storage");
  await press(page, "Preview");
  await press(page, "Apply and delete");
  await expect(page.getByText("Everything is in place.")).toBeVisible();
  expect(await node.run(["get", "hosts", "-n", "storage"])).toBe("");

  await follow(page, "Access");
  await press(page, "New token");
  await page.getByLabel("Only these namespaces").fill("storage");
  await press(page, "Make it");
  await press(page, "Done");
  await expect(page.getByRole("row", { name: "unnamed" })).toContainText("operator of namespace storage");
  await follow(page, "Teams");
  await expect(page.getByRole("row", { name: "storer" })).toContainText("namespace storage");
  await audit(page);
});
