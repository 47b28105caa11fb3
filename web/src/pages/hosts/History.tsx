import { Checkbox } from "@mantine/core";
import { graphql } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { list } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Diff } from "~/ui/Diff";
import { useRequestPage } from "~/ui/objects";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Ago } from "~/ui/Time";

const HistoryQuery = graphql(`
  query HostHistory($namespace: String!, $name: String!) {
    hostHistory(namespace: $namespace, name: $name) { number diff effectiveAt cause approvedBy }
  }
`);

const RollBackMutation = graphql(`
  mutation RollBackHost($namespace: String!, $name: String!, $revision: Int!, $acceptRisk: Boolean!) {
    rollBackHost(namespace: $namespace, name: $name, revision: $revision, acceptRisk: $acceptRisk) { approval effective }
  }
`);

/** A host's effective files, newest first, each as a diff against the one before. */
export function History({ host }: { host: { namespace: string; name: string } }) {
  const revisions = useLive(HistoryQuery, host, ["HOSTS"]).hostHistory;
  const rollBack = useChange(RollBackMutation);
  const openRequest = useRequestPage();
  async function goBack(revision: number, acceptRisk: boolean) {
    const decision = (await rollBack.mutateAsync({ ...host, revision, acceptRisk })).rollBackHost;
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
              fields={<Checkbox name="risk" label="Go on even if that is high risk" />}
              onConfirm={({ ticked }) => goBack(number, ticked("risk"))}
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
