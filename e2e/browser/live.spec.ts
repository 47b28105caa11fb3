import { example } from "./support/holdfast";
import { expect, open, test } from "./support/test";

test("a change made at the command line arrives live, over one subscription", async ({ page, node }) => {
  const subscriptions: string[] = [];
  page.on("request", (request) => request.postData()?.includes("subscription") && subscriptions.push(request.url()));
  await open(page, node);
  await page.getByRole("link", { name: "Subnets" }).click();
  await expect(page.getByText("No subnets yet")).toBeVisible();

  await node.apply(example("rack/subnets.yaml"));
  const lcm = page.getByRole("row", { name: /^lcm/ });
  await expect(lcm).toContainText("0 of 89");

  await node.run(["apply", "-f", "examples/rack"]);
  await expect(lcm).toContainText("24 of 89");
  expect(subscriptions).toHaveLength(1);
});

test("a lost connection is obvious, stops every action, and mends itself", async ({ page, node }) => {
  await node.apply(example("rack/subnets.yaml"));
  await open(page, node, "/subnets/default/lcm");
  const remove = page.getByRole("button", { name: "Delete" });
  await expect(remove).toBeEnabled();

  await node.stop();
  await expect(page.getByRole("alert").filter({ hasText: "Connection lost" })).toBeVisible();
  await expect(remove).toBeDisabled();
  await expect(remove).toHaveAccessibleDescription(/connection to the node is lost/);
  await expect(page.getByText("10.0.1.0/24")).toBeVisible();

  await page.getByRole("link", { name: "Hosts" }).click();
  await expect(page.getByRole("heading", { name: "This page did not load" })).toBeVisible();

  await node.serve();
  await expect(page.getByText("No hosts yet")).toBeVisible();
  await expect(page.getByRole("alert")).toBeHidden();
  await node.run(["apply", "-f", "examples/rack"]);
  await expect(page.getByRole("link", { name: "host-24" })).toBeVisible();
});

test("a node that falls silent counts as lost", async ({ page, node }) => {
  await page.clock.install();
  await open(page, node);

  await node.whileFrozen(async () => {
    await page.clock.fastForward(21_000);
    await expect(page.getByRole("alert").filter({ hasText: "Connection lost" })).toBeVisible();
  });
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("live");
});
