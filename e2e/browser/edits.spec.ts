// Nothing that a person has entered is lost, sent twice, or taken for something else.

import { writeFile } from "node:fs/promises";
import { audit } from "./support/audit";
import { field, fill, group } from "./support/forms";
import { example } from "./support/holdfast";
import { button, confirmAs, expect, follow, open, pageHeader, press, region, signIn, test } from "./support/test";

test("a form keeps a typed password and a pasted PEM, and asks before it is left", async ({ page, context, node }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await node.apply(example("controlplane.yaml"), "--no-wait");
  await open(page, node, "/control-plane");
  await follow(page, "Edit");
  const password = field(group(page, "Bootstrap"), "Password");
  const yaml = page.getByRole("textbox", { name: "YAML" });
  await password.pressSequentially("Typed-password-1");
  await follow(page, "YAML");
  await expect(yaml).toContainText("Typed-password-1");
  await follow(page, "Form");
  await expect(password).toHaveValue("Typed-password-1");

  await page.evaluate(() => navigator.clipboard.writeText("-----BEGIN KEY-----\r\nAAAA\r\n-----END KEY-----\r\n"));
  await password.press("Control+V");
  await expect(password).toHaveAttribute("placeholder", /^3 lines/);
  await follow(page, "YAML");
  await expect(yaml.getByText("AAAA")).toHaveText("AAAA");

  await follow(page, "Hosts");
  await press(page, "Stay");
  await expect(yaml).toContainText("AAAA");
  await follow(page, "Hosts");
  await press(page, "Discard it");
  await expect(pageHeader(page)).toContainText("Hosts");
});

test("an empty node leads to its first host, and says beside the field what that lacks", async ({ page, node }) => {
  await open(page, node);
  await follow(page, "Add a subnet");
  await fill(page, { Name: "lan", CIDR: "10.5.0.0/24" });
  await press(page, "Preview");
  let saves = 0;
  page.on("request", (request) => request.postData()?.includes("mutation Save") && saves++);
  await button(page, "Save").dblclick();
  await expect(pageHeader(page)).toContainText("lan");
  expect(saves).toBe(1);

  await press(page, "Reserve 10.5.0.77");
  await press(page.getByRole("dialog"), "Reserve");
  await expect(page.getByRole("row", { name: "10.5.0.77" })).toContainText("lan-10-5-0-77");

  await follow(page, "Overview");
  await expect(page.getByRole("list", { name: "Take over hosts" })).toContainText("Add a subnet done");
  await follow(page, "Hosts");
  await follow(page, "New host");
  await fill(page, { Name: "first" });
  await press(page, "Preview");
  await expect(group(page, "Template")).toContainText("There is no template yet");
});

test("a corrected sheet is read again, in any encoding", async ({ page, node }, info) => {
  await node.run(["apply", "-f", "examples/rack"]);
  await open(page, node, "/hosts/import");
  const path = info.outputPath("hosts.csv");
  for (const room of ["Salle \u00e9", "Salle \u20ac"]) {
    const text = `host,nic,mac,value:room\nnew,eno1,02:00:00:07:00:01,${room.replace("\u20ac", "\x80")}\n`;
    await writeFile(path, Buffer.from(text, "latin1"));
    await page.locator("input[type=file]").setInputFiles(path);
    await expect(page.locator("input[type=file]")).toHaveValue("");
    await press(page, "Preview");
    await expect(region(page, "IpamHost default/new")).toContainText(room);
  }
});

test("filters, search and links take what is half typed, hasty or old", async ({ page, node }) => {
  await node.run(["apply", "-f", "examples/rack"]);
  await open(page, node, "/hosts");
  const labels = page.getByRole("searchbox", { name: "Labels, such as rack=7" });
  await labels.fill("rack in (");
  await expect(page.getByText("This filter is not complete")).toBeVisible();
  await labels.fill("!spare");
  await expect(page.getByRole("table", { name: "Hosts" })).toContainText("host-24");

  await press(page, "Search");
  const box = page.getByLabel("A name, an address or a MAC");
  await box.fill("host-03");
  await expect(page.getByRole("option").first()).toContainText("host-03");
  await box.fill("host-11");
  await box.press("Enter");
  await expect(pageHeader(page)).toContainText("host-11");

  await node.apply(example("rack/template.yaml").replace("id: 101", "id: 201"));
  await page.goto(`${node.url}/activity?record=3&actor=nobody`);
  await expect(page.getByRole("dialog")).toContainText("Record 3:");
});

test("a review is rejected, asked for again, and approved by two at the first one's pace", async ({
  page,
  browser,
  node,
}) => {
  const password = "a long enough password";
  await node.run(["user", "add", "second", "--role", "operator", "--password-stdin"], password);
  await node.run(["apply", "-f", "examples/rack"]);
  const rows = Array.from(
    { length: 30 * 4 },
    (_, i) => `more-${i >> 2},eno${(i % 4) + 1},02:00:00:07:00:${i.toString(16).padStart(2, "0")}`,
  );
  await node.run(["host", "import", "-f", "-", "--yes"], `host,nic,mac\n${rows.join("\n")}\n`);
  const changed = example("rack/template.yaml").replace("id: 102", "id: 202");
  await node.apply(changed);
  await open(page, node, "/hosts/review");
  await press(page, "and 6 more");
  await expect(page.getByRole("link", { name: "more-9", exact: true })).toBeVisible();
  await press(page, "Reject");
  await expect(page.getByText("No host awaits approval")).toBeVisible();

  await page.goto(`${node.url}/hosts/default/host-01`);
  await expect(pageHeader(page)).toContainText("rejected");
  await expect(page.getByRole("main")).not.toContainText("`");
  await expect(button(page, "Approve")).toBeHidden();
  await press(page, "Ask for approval again");
  await press(page, "Approve");
  await follow(page, "History");
  await press(page, "Roll back");
  await expect(page.getByRole("dialog").getByRole("insertion")).toContainText(["id: 102"]);
  await audit(page);
  await confirmAs(page, "host-01", "Roll back");
  await expect(pageHeader(page)).toContainText("rolled back");

  await node.apply(
    "{apiVersion: holdfast/v1, kind: Policy, metadata: {name: default}, spec: {approvals: {netplan: 2}}}",
    "--force",
  );
  await node.apply(changed, "--force");
  await page.goto(`${node.url}/hosts/review`);
  await page.getByLabel("Agents that go first").fill("3");
  await press(page, "Approve 54 hosts");
  const theirs = await (await browser.newContext()).newPage();
  await signIn(theirs, page.url(), "second", password);
  await expect(theirs.getByText("1 of 2 approvals")).toBeVisible();
  await expect(theirs.getByLabel("Agents that go first")).toHaveValue("3");
  await press(theirs, "Approve 54 hosts");
  await expect(page.getByText("No host awaits approval")).toBeVisible();
  await theirs.context().close();
});
