import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Holdfast } from "./holdfast";

const capabilities = [
  { id: "power", roles: ["fence"], class: "compute" },
  { id: "role", roles: ["switchover"] },
  { id: "data", roles: ["readiness"] },
];

const outcomes = { fence: "fenced", unfence: "unfenced", promote: "active", demote: "standby" };

/** An external controller for the warm sites east and west. A test may set what it answers, or unset it to break it. */
export async function startSites() {
  const answers: Record<string, object | undefined> = {
    "power east": { state: "unfenced" },
    "power west": { state: "unfenced" },
    "role east": { state: "active" },
    "role west": { state: "standby" },
    "data east": { state: "ready", lag_seconds: 0 },
    "data west": { state: "ready", lag_seconds: 0 },
  };
  const sites = { answers, resources: undefined as object[] | undefined, url: "", close: () => server.close() };
  const server = createServer(async (request, reply) => {
    const send = (status: number, body: object) => reply.writeHead(status).end(JSON.stringify(body));
    if (request.url === "/v1/manifest") return send(200, { type: "sites", version: "1", capabilities });
    if (request.url === "/v1/resources") return send(sites.resources ? 200 : 405, { items: sites.resources });
    const { capability, resource, action } = JSON.parse(await text(request));
    const key = `${capability} ${resource}`;
    if (!answers[key]) return send(503, { message: "it has no power" });
    if (outcomes[action]) answers[key] = { state: outcomes[action] };
    if (action === "fence") answers[`role ${resource}`] = { state: "stopped" };
    return send(200, answers[key]);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  sites.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return sites;
}

/** Declares the plan shop on those sites, with east as its owner. */
export async function protect(node: Holdfast, url: string, fencing = {}) {
  const roles = { power: "fence", role: "switchover", data: "readiness" };
  const controller = { id: "lab", type: "external", site: "a", connection: { url }, capabilities: Object.keys(roles) };
  const instances = ["east", "west"].map((site) => ({
    id: site,
    site,
    bindings: Object.entries(roles).map(([capability, role]) => {
      const required = role === "fence" || undefined;
      return { id: `${capability}-${site}`, controller: "lab", capability, role, resource: site, required };
    }),
  }));
  const plan = { id: "shop", sites: ["east", "west"], instances, fencing };
  await node.apply(JSON.stringify({ controllers: { infrastructure: [controller] }, availability_plans: [plan] }));
  await node.run(["plan", "adopt", "shop", "--site", "east"]);
}
