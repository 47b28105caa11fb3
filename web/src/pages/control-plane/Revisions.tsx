import { graphql } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { words } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Diff } from "~/ui/Diff";
import { Reason, useRequestPage } from "~/ui/objects";
import { Panel } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import { Ago } from "~/ui/Time";

const RevisionsQuery = graphql(`
  query ControlPlaneRevisions($node: String!) {
    controlPlaneRevisions(node: $node) { generation cause author createdAt image active served diff }
  }
`);

const RollBackMutation = graphql(`
  mutation RollBackControlPlane($node: String!, $generation: Int!, $reason: String!) {
    rollBackControlPlane(node: $node, generation: $generation, reason: $reason) { approval }
  }
`);

export function Revisions({ node, name }: { node: string; name: string }) {
  const revisions = useLive(RevisionsQuery, { node }, ["CONTROL_PLANES"]).controlPlaneRevisions;
  const rollBack = useChange(RollBackMutation);
  const openRequest = useRequestPage();
  return revisions.map(({ generation, cause, author, createdAt, image, active, served, diff }, index) => (
    <Panel
      key={generation}
      title={`Generation ${generation}`}
      aside={
        <>
          <span>
            {cause === "CONTROLLER" ? "asked for by the Controller" : `${words(cause)} by ${author}`},{" "}
            <Ago time={createdAt} />
          </span>
          {active && <Status tone="good">active</Status>}
          {!active && !served && <Status tone="quiet">never served</Status>}
          {index > 0 && (
            <Confirm
              variant="default"
              title={`Roll ${name} back to generation ${generation}?`}
              name={name}
              verb="Roll back"
              consequences={[
                `The Controller is down while its container is replaced by one of ${image}.`,
                "This brings back the manifest, and not the data: the volumes stay as they are now.",
                "No rollback can undo what a Controller has changed in an external database.",
              ]}
              fields={<Reason />}
              onConfirm={async ({ text }) =>
                openRequest(
                  (await rollBack.mutateAsync({ node, generation, reason: text("reason") })).rollBackControlPlane,
                )
              }
            >
              Roll back
            </Confirm>
          )}
        </>
      }
    >
      {diff && <Diff label={`Diff of generation ${generation}`} diff={diff} />}
    </Panel>
  ));
}
