import { graphql } from "~/api/graphql";
import { useChange, useFresh, useLive } from "~/api/hooks";
import { sentence, words } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Diff } from "~/ui/Diff";
import { Bullets, ErrorNotice, Notice } from "~/ui/Notice";
import { Reason, useRequestPage } from "~/ui/objects";
import { Panel, Sheet } from "~/ui/Panel";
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
  async function goBack(generation: number, reason: string) {
    await openRequest((await rollBack.mutateAsync({ node, generation, reason })).rollBackControlPlane);
  }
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
              consequences={[`That manifest, with the image ${image}, becomes the next generation.`]}
              fields={
                <>
                  <Preview node={node} generation={generation} />
                  <Reason />
                </>
              }
              onConfirm={({ text }) => goBack(generation, text("reason"))}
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

const PreviewMutation = graphql(`
  mutation PreviewControlPlaneRollback($node: String!, $generation: Int!) {
    rollBackControlPlane(node: $node, generation: $generation, dryRun: true) { changes { action diff notes needsTwo } }
  }
`);

function Preview(target: { node: string; generation: number }) {
  const { data, error } = useFresh(PreviewMutation, target, { topics: ["CONTROL_PLANES"] });
  if (error) return <ErrorNotice error={error} />;
  const change = data?.rollBackControlPlane.changes[0];
  if (!change) return <p className="soft">Working out what would change…</p>;
  const { action, diff, notes, needsTwo } = change;
  if (action === "UNCHANGED") return <Notice tone="quiet" title="That manifest is running already. Nothing changes." />;
  return (
    <>
      {diff && (
        <Sheet>
          <Diff label="Diff of the rollback" diff={diff} />
        </Sheet>
      )}
      <Notice tone="warn" title="Risks">
        <Bullets of={(needsTwo ? [...notes, `It takes two people, as ${needsTwo}`] : notes).map(sentence)} />
      </Notice>
    </>
  );
}
