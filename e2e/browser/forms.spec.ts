import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { audit } from "./support/audit";
import { field, fill, group, save, unfold } from "./support/forms";
import { confirmAs, expect, follow, open, pageHeader, press, region, test } from "./support/test";

test("a ControlPlane is made from its form, and its secret survives an edit", async ({ page, node }) => {
  await open(page, node, "/control-plane");
  await follow(page, "New ControlPlane");
  await fill(page, { Name: "Not a label", Image: "lab/controller:1", Mode: { pick: "embedded" } });
  await unfold(page, "Bootstrap");
  await fill(group(page, "Bootstrap"), { Username: "admin", Password: "Form-password-1" });
  await press(page, "Preview");
  await expect(field(page, "Name").first()).toHaveAccessibleDescription(/DNS|lower/);
  await audit(page);
  await fill(page, { Name: "pot" });
  await save(page);

  await follow(page, "Edit");
  await expect(field(group(page, "Bootstrap"), "Password")).toHaveAttribute("placeholder", /^Set/);
  await follow(page, "YAML");
  const yaml = page.getByRole("textbox", { name: "YAML" });
  await yaml.fill((await yaml.innerText()).replace("controller:1", "controller:2"));
  await follow(page, "Form");
  await expect(field(page, "Image")).toHaveValue("lab/controller:2");
  await press(page, "Preview");
  await expect(page.getByRole("insertion")).toHaveText(["image: lab/controller:2"]);
  await press(page, "Save");
  await expect.poll(() => node.run(["get", "controlplanes"])).toContain("controller:2");
});

test("a ControlPlane's rollback shows its risk, and the same edit can be made again", async ({ page, node }) => {
  const edit = async () => {
    await follow(page, "Edit");
    await fill(page, { Image: "lab/controller:2" });
    await fill(group(page, "Bootstrap"), { Password: "Second-password-2" });
    await save(page);
    await follow(page, "Revisions");
  };
  await open(page, node, "/control-plane");
  await follow(page, "New ControlPlane");
  await fill(page, { Name: "pot", Image: "lab/controller:1", Mode: { pick: "embedded" } });
  await unfold(page, "Bootstrap");
  await fill(group(page, "Bootstrap"), { Username: "admin", Password: "First-password-1" });
  await save(page);
  await edit();

  await press(region(page, "Generation 1"), "Roll back");
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("insertion").first()).toHaveText("image: lab/controller:1");
  await expect(dialog).toContainText("brings back the earlier value of spec.auth.bootstrap.password");
  await expect(dialog).not.toContainText("First-password-1");
  await audit(page);
  await confirmAs(page, "pot", "Roll back");
  await expect(region(page, "Generation 3")).toContainText("rollback by");

  await edit();
  await expect(region(page, "Generation 4").getByRole("insertion").first()).toHaveText("image: lab/controller:2");
});

test("a subnet, a template and a host are made from forms", async ({ page, node }) => {
  await open(page, node, "/subnets");
  await follow(page, "New subnet");
  await fill(page, { Name: "lan", CIDR: "10.5.0.0/24", Gateway: "10.5.0.1" });
  await save(page);

  await follow(page, "Subnets");
  await follow(page, "New template");
  await fill(page, {
    Name: "plain",
    Labels: ["ipam/DefaultForNamespace=1"],
    "Netplan template": 'version: 2\nethernets:\n  {{nic 0}}:\n    addresses:\n      - {{ip "0:lan"}}\n',
  });
  await save(page);

  await follow(page, "Hosts");
  await follow(page, "New host");
  await fill(page, { Name: "first" });
  await press(page, "Add to NICs");
  await fill(group(page, "NICs 1"), { Name: "eno1", MAC: "02:00:00:00:00:01" });
  await audit(page);
  await save(page);
  await expect(region(page, "Effective file")).toContainText("10.5.0.2/24");
});

test("of two people who edit one subnet, the second gets a conflict", async ({ page, node }) => {
  const subnet =
    "{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: lan}, spec: {cidr: 10.5.0.0/24}}";
  await node.apply(subnet);
  await open(page, node, "/edit/Subnet?name=lan");
  await fill(page, { Gateway: "10.5.0.1" });
  await press(page, "Preview");
  await expect(page.getByRole("insertion")).toHaveText("gateway: 10.5.0.1");
  await node.apply(subnet.replace("/24", "/24, gateway: 10.5.0.254"));
  await expect(page.getByText("Somebody has changed this since you began")).toBeVisible();
  await press(page, "Save");
  await expect(page.getByText("since you read it")).toBeVisible();
  await expect(field(page, "Gateway")).toHaveValue("10.5.0.1");
  expect(await node.run(["get", "subnets"])).toContain("10.5.0.254");
});

test("a controller and a plan are made from forms, and the plan is adopted", async ({ page, node, demo }) => {
  await open(page, node, "/controllers");
  await follow(page, "New controller");
  await fill(page, { ID: "lab", Type: { pick: "external" }, Reach: ["a", "east", "west"] });
  await fill(page, { URL: `${demo.announced.labURL}/wrong`, Capabilities: ["power", "role"] });
  await press(page, "Test connection");
  await expect(region(page, "Problems")).toBeVisible();
  await fill(page, { URL: demo.announced.labURL });
  await press(page, "Test connection");
  await expect(page.getByText("It answers, and accepts the credentials")).toBeVisible();
  await audit(page);
  await save(page);

  await follow(page, "Plans");
  await follow(page, "New plan");
  await fill(page, { ID: "web", Sites: ["east", "west"] });
  for (const [index, site] of ["east", "west"].entries()) {
    await press(page, "Add to instances");
    const instance = group(page, `Instances ${index + 1}`);
    await fill(instance, { ID: `web-${site}`, Site: site });
    for (const [at, [capability, role]] of [
      ["power", "fence"],
      ["role", "switchover"],
    ].entries()) {
      await press(instance, "Add to bindings");
      const binding = group(instance, `Bindings ${at + 1}`);
      await fill(binding, {
        ID: `${capability}-${site}`,
        Controller: { pick: "lab" },
        Capability: { pick: capability },
      });
      await expect(binding.getByLabel("Role *")).toHaveValue(role);
      await fill(binding, { Resource: site });
      if (role === "fence") await field(binding, "Required").check();
    }
  }
  await audit(page);
  await save(page);
  await region(page, "Site east").getByRole("button", { name: /Adopt/ }).click();
  await page.getByRole("dialog").getByRole("textbox").fill("web");
  await page.keyboard.press("Enter");
  await expect(pageHeader(page)).toContainText("active");
});

test("a controller's form follows its type", async ({ page, node }) => {
  await open(page, node, "/controllers");
  await follow(page, "New controller");
  await fill(page, { ID: "web", Type: { pick: "ocf" }, Site: "a" });
  await expect(field(group(page, "Connection"), "Others")).toHaveAccessibleDescription("The agent's own parameters.");
  await fill(page, { Node: "node-1", Agent: "heartbeat:Dummy", Others: ["state=/run/web"], Capabilities: ["role"] });
  await audit(page);
  await follow(page, "YAML");
  await expect(page.getByRole("textbox", { name: "YAML" })).toContainText("state: /run/web");

  await open(page, node, "/edit/Controller");
  await fill(page, { ID: "kvm", Type: { pick: "libvirt" }, Site: "a", URI: "qemu+ssh://127.0.0.1:1/system" });
  await press(page, "Test connection");
  await expect(page.getByText("so it needs host_key").first()).toBeVisible();

  await open(page, node, "/edit/Controller");
  await fill(page, { Type: { pick: "aws" } });
  await expect(field(page, "Secret")).toBeVisible();
  await fill(page, { Method: { pick: "instance-role" } });
  await expect(field(page, "Secret")).toBeHidden();
  await expect(field(page, "Role ARN")).toBeVisible();
});

test("an external controller's params get fields of their own", async ({ page, node }) => {
  const params = [
    { name: "drain", help: "how to end sessions", choices: ["now", "slowly"], default: "now" },
    { name: "members", help: "each site's member", required: true, shape: "by-site" },
  ];
  const pool = { id: "pool", roles: ["service"], help: "Moves the pool.", resource: { help: "the pool" }, params };
  const manifest = JSON.stringify({ type: "lb", version: "1", capabilities: [pool] });
  const balancer = createServer((_, answer) => answer.end(manifest)).listen(0, "127.0.0.1");
  await once(balancer, "listening");
  const url = `http://127.0.0.1:${(balancer.address() as AddressInfo).port}`;
  try {
    const entry = { id: "lb", type: "external", site: "a", connection: { url }, capabilities: ["pool"] };
    await node.apply(JSON.stringify({ controllers: { infrastructure: [entry] } }));
    await open(page, node, "/edit/AvailabilityPlan");
    await fill(page, { ID: "web", Sites: ["east", "west"] });
    await press(page, "Add to services");
    const service = group(page, "Services 1");
    await fill(service, { Controller: { pick: "lb" }, Capability: { pick: "pool" } });
    await expect(field(service, "Capability")).toHaveAccessibleDescription("Moves the pool.");
    await fill(service, { Drain: { pick: "slowly" }, East: "one", West: "two" });
    await audit(page);
    await follow(page, "YAML");
    await expect(page.getByRole("textbox", { name: "YAML" })).toContainText(/drain: slowly.*east: one.*west: two/s);
  } finally {
    balancer.close();
  }
});
