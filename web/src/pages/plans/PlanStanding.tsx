import { graphql, type ResultOf } from "~/api/graphql";
import { Status } from "~/ui/Status";
import { PlanStatus } from "./status";

export const StandingFields = graphql(`
  fragment StandingFields on Plan { state drifting attention debts { site since } }
`);

/** A plan's state. It is green only if nothing about the plan needs a person. */
export function PlanStanding({ state, drifting, attention, debts }: ResultOf<typeof StandingFields>) {
  if (state !== "ACTIVE") return <PlanStatus state={state} />;
  if (drifting.length > 0) return <Status tone="bad">two sites may be active</Status>;
  if (debts.length > 0) return <Status tone="warn">active, a fence is owed</Status>;
  if (attention.length > 0) return <Status tone="warn">active, needs a look</Status>;
  return <PlanStatus state={state} />;
}
