import { graphql, type ResultOf } from "~/api/graphql";
import { DiagramFields } from "../plans/Diagram";

export const OverviewQuery = graphql(
  `
  query Overview {
    plans { id displayName state blocked attention ...DiagramFields }
    attention { kind name text }
    controllers { id state reason }
    controlPlanes { name node runtimeState lastError }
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
  }
`,
  [DiagramFields],
);

export type Overview = ResultOf<typeof OverviewQuery>;
