import { graphql, type Schema } from "./graphql";
import { useLive } from "./hooks";

export type Role = Schema<"Role">;

const ranks: Record<Role, number> = { VIEWER: 0, OPERATOR: 1, ADMIN: 2 };

export function includesRole(held: Role, needed: Role): boolean {
  return ranks[held] >= ranks[needed];
}

const SessionQuery = graphql(`
  query Session {
    me { name role kind }
    cluster { quorum trouble }
    nodes { name site version leader self }
  }
`);

/** Whether the person who is signed in has a role. A link to a form that they could not send is left out. */
export function useMay(needed: Role = "OPERATOR"): boolean {
  return includesRole(useSession().me.role, needed);
}

/** Who is signed in, and the cluster that they are signed in to. */
export function useSession() {
  return useLive(SessionQuery, {}, ["NODES", "ACCESS"]);
}
