import type { TadaDocumentNode } from "gql.tada";
import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { VerdictNotice } from "./verdicts";

export const MoveFields = graphql(`
  fragment MoveFields on Move { kind site effect refusal }
`);

export type Move = ResultOf<typeof MoveFields>;

interface Kind {
  mutation: TadaDocumentNode<unknown, { id: string; site: string; requestId: string }>;
  label: (site: string) => string;
}

const kinds: Record<Schema<"OperationKind">, Kind> = {
  ADOPT: {
    mutation: graphql(
      `mutation Adopt($id: ID!, $site: String!, $requestId: String!) { adoptPlan(id: $id, site: $site, requestId: $requestId) { id } }`,
    ),
    label: (site) => `Adopt site ${site}`,
  },
  FAILOVER: {
    mutation: graphql(
      `mutation FailOver($id: ID!, $site: String!, $requestId: String!) { failOverPlan(id: $id, site: $site, requestId: $requestId) { id } }`,
    ),
    label: (site) => `Fail over to site ${site}`,
  },
  SWITCHOVER: {
    mutation: graphql(
      `mutation SwitchOver($id: ID!, $site: String!, $requestId: String!) { switchOverPlan(id: $id, site: $site, requestId: $requestId) { id } }`,
    ),
    label: (site) => (site ? `Switch over to site ${site}` : "Switch over"),
  },
  STANDBY: {
    mutation: graphql(
      `mutation Standby($id: ID!, $site: String!, $requestId: String!) { returnToStandby(id: $id, site: $site, requestId: $requestId) { id } }`,
    ),
    label: (site) => `Return site ${site} to standby`,
  },
  REBUILD: {
    mutation: graphql(
      `mutation Rebuild($id: ID!, $site: String!, $requestId: String!) { rebuildStandby(id: $id, site: $site, requestId: $requestId) { id } }`,
    ),
    label: (site) => `Rebuild site ${site}`,
  },
  RESTART: {
    mutation: graphql(
      `mutation Restart($id: ID!, $requestId: String!) { restartPostgreSQL(id: $id, requestId: $requestId) { id } }`,
    ),
    label: () => "Restart the servers",
  },
  FENCE: {
    mutation: graphql(
      `mutation Fence($id: ID!, $site: String!, $requestId: String!) { fenceSite(id: $id, site: $site, requestId: $requestId) { id } }`,
    ),
    label: (site) => `Fence site ${site}`,
  },
  ABORT: {
    mutation: graphql(
      `mutation Abort($id: ID!, $requestId: String!) { abortPlan(id: $id, requestId: $requestId) { id } }`,
    ),
    label: () => "Abort the failover",
  },
};

/** Starts an operation. What it would do, and why it would be refused, are the node's words: the console decides nothing. */
export function MoveButton({ plan, move: { kind, site, effect, refusal } }: { plan: string; move: Move }) {
  const start = useChange(kinds[kind].mutation);
  const label = kinds[kind].label(site);
  return (
    <Confirm
      title={`${plan}: ${label}?`}
      consequences={[sentence(effect)]}
      name={plan}
      verb={label}
      unless={refusal && sentence(refusal)}
      fields={kind === "FAILOVER" && <VerdictNotice plan={plan} move={{ kind, site }} />}
      onConfirm={(_, requestId) => start.mutateAsync({ id: plan, site, requestId })}
    >
      {label}
    </Confirm>
  );
}
