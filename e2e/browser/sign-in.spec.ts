import { example } from "./support/holdfast";
import { expect, open, test } from "./support/test";

test("a sign-in link works once", async ({ page, node }) => {
  await page.goto(node.signInLink);
  await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();

  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();

  await page.goto(node.signInLink);
  await expect(page.getByText("This sign-in link was used already")).toBeVisible();
});

test("a token signs in, and leads back to the page that was asked for", async ({ page, node }) => {
  await page.goto(`${node.url}/approvals?view=all`);
  await page.getByRole("button", { name: "Use a token" }).click();
  const token = page.getByLabel("Token");

  await token.fill("not-a-token");
  await token.press("Enter");
  await expect(page.getByRole("alert")).toContainText("token");

  await token.fill(node.token);
  await token.press("Enter");
  await expect(page.getByText("No requests yet")).toBeVisible();
  await expect(page).toHaveURL(`${node.url}/approvals?view=all`);
});

test("a session that has ended leads to the sign-in page", async ({ page, context, node }) => {
  await open(page, node, "/subnets");
  await context.clearCookies();
  await node.apply(example("rack/subnets.yaml")); // the page reads again
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});
