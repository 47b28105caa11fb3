// What the console knows of each kind of document: its name in words, its form, and its page.

import { linkOptions } from "@tanstack/react-router";
import type { Topic } from "~/api/cache";
import { type Role, type Scope, scopes, useMay } from "~/api/session";
import { LinkButton } from "./LinkButton";

interface Kind {
  noun: string;
  topic: Topic;
  needs?: Role;
  /** What a new one starts with, in YAML. */
  starter?: string;
}

export const kinds: Record<string, Kind> = {
  ControlPlane: { noun: "ControlPlane", topic: "CONTROL_PLANES" },
  Registry: { noun: "registry", topic: "CONTROL_PLANES" },
  IpamHost: { noun: "host", topic: "HOSTS" },
  Subnet: { noun: "subnet", topic: "HOSTS" },
  SubnetPool: { noun: "pool", topic: "HOSTS" },
  L2Template: { noun: "template", topic: "HOSTS" },
  IPaddr: { noun: "reservation", topic: "HOSTS" },
  AvailabilityPlan: { noun: "plan", topic: "PLANS" },
  Controller: { noun: "controller", topic: "PLANS", needs: "ADMIN", starter: "category: infrastructure\n" },
  Policy: { noun: "policy", topic: "ACCESS", needs: "ADMIN" },
  RoleBinding: { noun: "role binding", topic: "ACCESS", needs: "ADMIN", starter: "spec:\n  role: operator\n" },
  Webhook: { noun: "webhook", topic: "ACCESS", needs: "ADMIN" },
};

export interface Ref {
  kind: string;
  namespace?: string;
  name: string;
  node?: string;
}

/** What one must be an operator of to change an object, or with no name to make one. */
export function scopeOf({ kind, namespace, name }: Partial<Ref> & { kind: string }): Scope {
  if (kind === "AvailabilityPlan") return name ? scopes.plan(name) : scopes.anyPlan;
  if (kinds[kind]?.topic === "HOSTS") return name ? scopes.namespace(namespace || "default") : scopes.anyNamespace;
  return kinds[kind]?.topic === "CONTROL_PLANES" ? scopes.controlPlane : scopes.everything;
}

export function pageOf({ kind, namespace = "", name, node }: Ref = { kind: "", name: "" }) {
  switch (kind) {
    case "IpamHost":
      return linkOptions({ to: "/hosts/$namespace/$name", params: { namespace, name } });
    case "Subnet":
      return linkOptions({ to: "/subnets/$namespace/$name", params: { namespace, name } });
    case "AvailabilityPlan":
      return linkOptions({ to: "/plans/$id", params: { id: name } });
    case "Controller":
      return linkOptions({ to: "/controllers/$id", params: { id: name } });
    case "ControlPlane":
      return linkOptions({ to: "/control-plane", search: { node: node || undefined } });
    case "Registry":
      return linkOptions({ to: "/control-plane", search: { view: "images" } });
    case "RoleBinding":
      return linkOptions({ to: "/access", search: { view: "teams" } });
    case "Policy":
    case "Webhook":
      return linkOptions({ to: "/access", search: { view: "policy" } });
    default:
      return linkOptions({ to: "/subnets" });
  }
}

export function formOf({ kind, namespace, name, node }: Ref) {
  return linkOptions({
    to: "/edit/$kind",
    params: { kind },
    search: { namespace: namespace || undefined, name, node: node || undefined },
  });
}

export function New({ kind, filled }: { kind: string; filled?: boolean }) {
  if (!useMay(kinds[kind]?.needs, scopeOf({ kind }))) return null;
  return (
    <LinkButton to="/edit/$kind" params={{ kind }} variant={filled ? "filled" : "default"}>
      New {kinds[kind]?.noun}
    </LinkButton>
  );
}

export function Edit({ named, ...object }: Ref & { named?: boolean }) {
  if (!useMay(kinds[object.kind]?.needs, scopeOf(object))) return null;
  return (
    <LinkButton {...formOf(object)} aria-label={named ? `Edit ${object.name}` : undefined}>
      Edit
    </LinkButton>
  );
}
