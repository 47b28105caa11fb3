import { createContext, useContext } from "react";
import { graphql, type Schema } from "./graphql";
import { useLive } from "./hooks";

export type Role = Schema<"Role">;

const ranks: Record<Role, number> = { VIEWER: 0, OPERATOR: 1, ADMIN: 2 };

export function includesRole(held: Role, needed: Role): boolean {
  return ranks[held] >= ranks[needed];
}

const SessionQuery = graphql(`
  query Session {
    me { name role kind operates { namespaces plans controlPlane } }
    cluster { quorum trouble }
    nodes { name site version leader self }
  }
`);

export interface Area {
  namespaces: readonly string[];
  plans: readonly string[];
  controlPlane: boolean;
}

/** What a part of a page acts on. It says whether a team that has an area may act there. */
export type Scope = (area: Area) => boolean;

export const scopes = {
  everything: (): boolean => false,
  namespace: (name: string) => (area: Area) => area.namespaces.includes(name),
  plan: (id: string) => (area: Area) => area.plans.includes(id),
  controlPlane: (area: Area) => area.controlPlane,
  anyNamespace: (area: Area) => area.namespaces.length > 0,
  anyPlan: (area: Area) => area.plans.length > 0,
  anything: (area: Area) => targetsOf(area).length > 0,
};

/** Gives the actions below it their scope. Outside any, they take an operator of everything. */
export const Within = createContext<Scope>(scopes.everything);

export function targetsOf({ namespaces, plans, controlPlane }: Area): string[] {
  return [
    ...namespaces.map((name) => `namespace ${name}`),
    ...plans.map((id) => `plan ${id}`),
    ...(controlPlane ? ["the ControlPlane"] : []),
  ];
}

/** Whether the person who is signed in has a role there. A link to a form that they could not send is left out. */
export function useMay(needed: Role = "OPERATOR", scope?: Scope): boolean {
  const { role, operates } = useSession().me;
  const around = useContext(Within);
  return includesRole(role, needed) || (needed === "OPERATOR" && (scope ?? around)(operates));
}

/** Who is signed in, and the cluster that they are signed in to. */
export function useSession() {
  return useLive(SessionQuery, {}, ["NODES", "ACCESS"]);
}
