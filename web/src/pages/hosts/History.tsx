import { Checkbox } from "@mantine/core";
import { graphql } from "~/api/graphql";
import { useChange, useFresh, useLive } from "~/api/hooks";
import { list, sentence } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Diff } from "~/ui/Diff";
import { Bullets, ErrorNotice, Notice } from "~/ui/Notice";
import { Reason, useRequestPage } from "~/ui/objects";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Ago } from "~/ui/Time";

const HistoryQuery = graphql(`
  query HostHistory($namespace: String!, $name: String!) {
    hostHistory(namespace: $namespace, name: $name) { number diff effectiveAt cause approvedBy }
  }
`);

const RollBackMutation = graphql(`
  mutation RollBackHost($namespace: String!, $name: String!, $revision: Int!, $acceptRisk: Boolean!, $reason: String!) {
    rollBackHost(namespace: $namespace, name: $name, revision: $revision, acceptRisk: $acceptRisk, reason: $reason) { approval effective }
  }
`);

/** A host's effective files, newest first, each as a diff against the one before. */
export function History({ host }: { host: { namespace: string; name: string } }) {
  const revisions = useLive(HistoryQuery, host, ["HOSTS"]).hostHistory;
  const rollBack = useChange(RollBackMutation);
  const openRequest = useRequestPage();
  async function goBack(revision: number, acceptRisk: boolean, reason: string) {
    const decision = (await rollBack.mutateAsync({ ...host, revision, acceptRisk, reason })).rollBackHost;
    if (!decision.effective) await openRequest(decision);
  }
  if (revisions.length === 0) {
    return (
      <Sheet>
        <Empty title="No file has been effective yet" />
      </Sheet>
    );
  }
  return revisions.map(({ number, diff, effectiveAt, cause, approvedBy }, index) => (
    <Panel
      key={number}
      title={`Revision ${number}`}
      aside={
        <>
          <span>
            {cause}
            {approvedBy.length > 0 && ` by ${list(approvedBy)}`}, <Ago time={effectiveAt} />
          </span>
          {index > 0 && (
            <Confirm
              variant="default"
              title={`Roll ${host.name} back to revision ${number}?`}
              name={host.name}
              verb="Roll back"
              consequences={["That file becomes the effective one, and the host's agent applies it."]}
              fields={
                <>
                  <RollbackPreview {...host} revision={number} />
                  <Reason />
                </>
              }
              onConfirm={({ ticked, text }) => goBack(number, ticked("risk"), text("reason"))}
            >
              Roll back
            </Confirm>
          )}
        </>
      }
    >
      {diff && <Diff label={`Diff of revision ${number}`} diff={diff} />}
    </Panel>
  ));
}

const PreviewMutation = graphql(`
  mutation PreviewHostRollback($namespace: String!, $name: String!, $revision: Int!) {
    rollBackHost(namespace: $namespace, name: $name, revision: $revision, dryRun: true) { diff risks }
  }
`);

function RollbackPreview(target: { namespace: string; name: string; revision: number }) {
  const { data, error } = useFresh(PreviewMutation, target, { topics: ["HOSTS"] });
  if (error) return <ErrorNotice error={error} />;
  if (!data) return <p className="soft">Working out what would change…</p>;
  const { diff, risks } = data.rollBackHost;
  return (
    <>
      <Sheet>
        <Diff label="Diff of the rollback" diff={diff} />
      </Sheet>
      {risks.length > 0 && (
        <Notice key={risks.join()} tone="bad" title="High risk">
          <Bullets of={risks.map(sentence)} />
          <Checkbox mt={6} name="risk" label="I accept the risk" required />
        </Notice>
      )}
    </>
  );
}
