import { graphql, type ResultOf } from "~/api/graphql";
import { DiagramFields } from "../plans/Diagram";
import { StandingFields } from "../plans/PlanStanding";

export const OverviewQuery = graphql(
  `
  query Overview {
    plans { id displayName blocked remarks ...DiagramFields ...StandingFields }
    attention { kind name text }
    controllers { id state reason }
    controlPlanes { name node runtimeState lastError certificateWarning }
    hostCounts { phase count }
    failedHosts: hosts(filter: { phases: [FAILED, REVERTED] }, first: 3) {
      nodes { id message }
      totalCount
    }
    approvals(states: [PENDING], first: 3) {
      nodes { id summary risks requestedAt }
      totalCount
    }
    subnets { id }
    l2Templates { id }
    nodes { name }
  }
`,
  [DiagramFields, StandingFields],
);

export type Overview = ResultOf<typeof OverviewQuery>;
