// A host's interfaces as a graph, from its netplan files.

import { listOf, read, textOf, type Value, valueAt } from "~/forms/document";

export interface Interface {
  name: string;
  kind: string;
  /** What it stands on. */
  lower: string[];
  /** Its MAC, VLAN id or mode, and its addresses. */
  facts: string[];
  change?: "added" | "removed" | "changed";
}

const kinds = {
  ethernets: "NIC",
  wifis: "Wi-Fi",
  modems: "modem",
  "dummy-devices": "dummy",
  "virtual-ethernets": "veth",
  bonds: "bond",
  vlans: "VLAN",
  bridges: "bridge",
  vrfs: "VRF",
  tunnels: "tunnel",
};

function interfacesOf(file: string): Map<string, Interface & { body: string }> {
  const { value } = read(file);
  const all = new Map<string, Interface & { body: string }>();
  for (const [section, kind] of Object.entries(kinds)) {
    for (const [name, body] of Object.entries<Value>(Object(valueAt(value, ["network", section])))) {
      const texts = (...path: string[]) => listOf(valueAt(body, path)).map(textOf);
      const facts = [
        ...texts("match", "macaddress"),
        ...texts("id").map((id) => `id ${id}`),
        ...texts("parameters", "mode"),
        ...texts("addresses"),
      ];
      all.set(name, {
        name,
        kind,
        facts,
        lower: [...texts("interfaces"), ...texts("link")],
        body: JSON.stringify([kind, body]),
      });
    }
  }
  return all;
}

/** Returns the interfaces in layers, those on the wire first. With a second file, each is marked with what that does to it. */
export function layers(effective: string, candidate = effective): Interface[][] {
  const [before, after] = [interfacesOf(effective), interfacesOf(candidate)];
  const all = new Map([...before, ...after]);
  const depthOf = (name: string, room = all.size): number =>
    room > 0 ? Math.max(0, ...(all.get(name)?.lower ?? []).map((lower) => 1 + depthOf(lower, room - 1))) : 0;
  const found: Interface[][] = [];
  for (const { body, ...one } of all.values()) {
    const old = before.get(one.name)?.body;
    const change = !after.has(one.name) ? "removed" : !old ? "added" : old === body ? undefined : "changed";
    const depth = depthOf(one.name);
    found[depth] = [...(found[depth] ?? []), { ...one, change }];
  }
  return found.filter(Boolean);
}
