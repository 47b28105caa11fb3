import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { audit } from "./support/audit";
import { button, confirmAs, expect, follow, open, press, region, signIn, test } from "./support/test";

const password = "a long enough password";

test("an admin adds, changes and removes users and tokens", async ({ page, browser, node }) => {
  const dialog = page.getByRole("dialog");
  const name = "a-colleague-with-a-very-long-name.in.the.operations.team";
  await node.run(["token", "create", "brief", "--expires", "1s"]);
  await node.run(["apply", "-f", "examples/rack"]);
  await open(page, node, "/access?view=users");
  await press(page, "New user");
  await dialog.getByLabel("Name").fill(name);
  await dialog.getByLabel("Password", { exact: true }).fill(password);
  await press(dialog, "Add");
  const user = page.getByRole("row", { name });
  await press(user, "Role");
  await dialog.getByRole("combobox").selectOption("VIEWER");
  await press(dialog, "Save");
  await expect(user).toContainText("viewer");
  await audit(page);

  const theirs = await (await browser.newContext()).newPage();
  await signIn(theirs, `${node.url}/subnets`, name, password);
  await expect(theirs.getByRole("main")).toContainText("bonded");
  await expect(theirs.getByRole("link", { name: /^(Edit|New) / })).toHaveCount(0);
  await follow(theirs, "Access");
  await press(theirs, "Change my password");
  await theirs.getByLabel("Present password").fill(password);
  await theirs.getByLabel("New password").fill(`${password} too`);
  await press(theirs, "Change");
  await expect(theirs.getByText("Your password is changed")).toBeVisible();
  await theirs.context().close();

  await press(user, "Disable");
  await confirmAs(page, name, "Disable");
  await expect(user).toContainText("disabled");
  await press(user, "Delete");
  await confirmAs(page, name, "Delete");
  await expect(user).toBeHidden();

  await follow(page, "Tokens");
  await expect(page.getByRole("row", { name: "brief" })).toContainText("expired");
  await press(page, "New token");
  await dialog.getByLabel("Name", { exact: true }).fill("nightly export");
  await button(dialog, "Make it").dblclick();
  await press(dialog, "Done");
  const token = page.getByRole("row", { name: "nightly-export" });
  await expect(token).toHaveCount(1);
  await press(token, "Revoke");
  await confirmAs(page, "nightly-export", "Revoke");
  await expect(token).toBeHidden();
});

test("a secret is replaced only with a tick, and a failing webhook says so", async ({ page, node }) => {
  const dialog = page.getByRole("dialog");
  await node.run(["secret", "set", "bmc"], `{"username": "root", "password": "old"}`);
  await open(page, node, "/access?view=secrets");
  await press(page, "Set a secret");
  await dialog.getByLabel("Name").fill("bmc");
  await dialog.getByLabel("Value").fill("new");
  await expect(dialog).toContainText("It would lose password and username");
  await press(dialog, "Save");
  await expect(dialog.getByLabel("Replace it")).toBeFocused();
  await dialog.getByLabel("Name").fill("bmc#port");
  await press(dialog, "Save");
  await expect(page.getByRole("row", { name: "local:bmc" })).toContainText("password, port, username");
  await press(page, "Delete");
  await confirmAs(page, "bmc", "Delete");

  let status = 200;
  const chat = createServer((_, reply) => reply.writeHead(status).end()).listen(0, "127.0.0.1");
  await once(chat, "listening");
  try {
    const url = `http://127.0.0.1:${(chat.address() as AddressInfo).port}`;
    const name = "the-operations-teams-channel-for-requests";
    await node.apply(
      `{apiVersion: holdfast/v1, kind: Webhook, metadata: {name: ${name}}, spec: {url: "${url}", format: slack}}`,
    );
    await follow(page, "Policy and webhooks");
    await press(page, "Test");
    await expect(region(page, "Webhooks")).toContainText("The test message was taken");
    status = 503;
    await node.run(["apply", "-f", "examples/rack"]);
    await node.run(["apply", "-f", "examples/rack-change.yaml"]);
    await expect(region(page, "Webhooks")).toContainText("503");
    await audit(page);
  } finally {
    chat.close();
  }
});
