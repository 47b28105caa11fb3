import { audit } from "./support/audit";
import { example } from "./support/holdfast";
import { signInAs, useProvider } from "./support/provider";
import { expect, open, pageHeader, region, test } from "./support/test";

test.use({ ignoreHTTPSErrors: true });

const policy = (approvals: string) =>
  `{apiVersion: holdfast/v1, kind: Policy, metadata: {name: default}, spec: {approvals: {${approvals}}}}`;

test("two people sign in through OIDC, and approve a change together", async ({ page, browser, node }) => {
  const stopProvider = await useProvider(node);
  try {
    await node.run(["apply", "-f", "examples/rack"]);
    // Nobody has signed in yet, so the policy must be forced.
    await node.run(["apply", "-f", "-", "--force"], policy("netplan: 2, requireOIDC: true"));
    await node.apply(example("rack-change.yaml"));
    const [{ id }] = (await node.json("get", "approvals")).items;
    const request = `${node.url}/approvals/${id}`;

    await page.goto(request);
    await signInAs(page, "outsider");
    await expect(page.getByText("outsider@example.com has no role in Holdfast")).toBeVisible();
    await audit(page);
    await page.context().clearCookies();

    await page.goto(request);
    await signInAs(page, "first");
    await expect(page.getByRole("figure", { name: "Diff" })).toContainText("02:00:00:09:07:02");
    await page.getByLabel("Comment", { exact: true }).fill("the card was swapped");
    await page.getByRole("button", { name: "Approve" }).click();
    await expect(page.getByText("1 of 2 approvals")).toBeVisible();
    await expect(page.getByRole("button", { name: "Approve" })).toHaveAccessibleDescription(/approved it already/);
    expect(await node.run(["host", "file", "host-07"])).not.toContain("02:00:00:09:07:02");

    const other = await (await browser.newContext({ ignoreHTTPSErrors: true })).newPage();
    await other.goto(request);
    await signInAs(other, "second");
    await other.getByLabel("Question or remark").fill("<b>which slot?</b>");
    await other.getByRole("button", { name: "Post" }).click();
    await expect(region(page, "Decisions and comments")).toContainText("<b>which slot?</b>");
    await audit(page);
    await other.getByRole("button", { name: "Approve" }).click();
    await expect(pageHeader(page)).toContainText("approved");
    expect(await node.run(["host", "history", "host-07"])).toContain("first@example.com, second@example.com");

    await node.run(["user", "disable", "second@example.com"]);
    await expect(other.getByRole("heading", { name: "Sign in" })).toBeVisible();
    await other.context().close();

    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("button", { name: "Sign out here too" }).click();
    await page.getByRole("link", { name: "Continue with single sign-on" }).click();
    await expect(page.getByLabel("Login")).toBeVisible();
  } finally {
    await stopProvider();
  }
});

test("an apply that takes two people waits whole, and can be withdrawn", async ({ page, node }) => {
  await node.apply(policy("controlPlane: 2"), "--force");
  await open(page, node, "/apply");
  await page
    .getByRole("textbox", { name: "YAML" })
    .fill(`${example("rack/subnets.yaml")}\n---\n${example("controlplane.yaml")}`);
  await page.getByRole("button", { name: "Preview" }).click();
  await page.getByLabel("Reason").fill("a new site");
  await page.getByRole("button", { name: "Ask for approval" }).click();
  await page.getByRole("link", { name: "Open the request" }).click();

  const diff = page.getByRole("figure", { name: "Diff" });
  await expect(diff).toContainText("create Subnet default/lcm");
  await expect(diff).toContainText("password: '***'");
  await expect(region(page, "Request")).toContainText("a new site");
  await page.getByRole("button", { name: "Withdraw" }).click();
  await expect(pageHeader(page)).toContainText("withdrawn");
  expect((await node.json("get", "subnets")).items).toEqual([]);
});

test("an auditor signs in with a password, and filters, verifies and exports the trail", async ({ page, node }) => {
  await node.run(["user", "add", "auditor", "--role", "viewer", "--password-stdin"], "a long enough password");
  await node.run(["apply", "-f", "examples/rack/subnets.yaml"]);
  await page.goto(`${node.url}/activity`);
  await page.getByLabel("Name").fill("auditor");
  for (const password of ["not the password", "a long enough password"]) {
    await page.getByLabel("Password").fill(password);
    await page.getByRole("button", { name: "Sign in" }).click();
    if (password.startsWith("not")) await expect(page.getByRole("alert")).toContainText("is wrong");
  }

  const rows = page.getByRole("table", { name: "Audit records" }).locator("tbody tr");
  await page.getByRole("link", { name: "Refused" }).click();
  await expect(rows).toHaveText([/sign-in.*refused.*User auditor/]);
  await page.getByRole("link", { name: "All", exact: true }).click();
  await page.getByRole("searchbox", { name: "Search records" }).fill("default/LCM");
  await expect(rows).toHaveText([/create.*Subnet default\/lcm/]);

  const exported = await page.request.get(
    node.url + (await page.getByRole("link", { name: "CSV" }).getAttribute("href")),
  );
  expect((await exported.text()).match(/,create,/g)).toHaveLength(1);
  await page.getByLabel("From").fill("2999-01-01");
  await expect(page.getByText("No records match")).toBeVisible();
  await page.getByRole("button", { name: "Verify" }).click();
  await expect(page.getByText("The trail is intact")).toBeVisible();
});
