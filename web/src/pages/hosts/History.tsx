import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { list } from "~/text/words";
import { Diff } from "~/ui/Diff";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Ago } from "~/ui/Time";

const HistoryQuery = graphql(`
  query HostHistory($namespace: String!, $name: String!) {
    hostHistory(namespace: $namespace, name: $name) { number diff effectiveAt cause approvedBy }
  }
`);

/** A host's effective files, newest first, each as a diff against the one before. */
export function History({ host }: { host: { namespace: string; name: string } }) {
  const revisions = useLive(HistoryQuery, host, ["HOSTS"]).hostHistory;
  if (revisions.length === 0) {
    return (
      <Sheet>
        <Empty title="No file has been effective yet" />
      </Sheet>
    );
  }
  return revisions.map(({ number, diff, effectiveAt, cause, approvedBy }) => (
    <Panel
      key={number}
      title={`Revision ${number}`}
      aside={
        <span>
          {cause}
          {approvedBy.length > 0 && ` by ${list(approvedBy)}`}, <Ago time={effectiveAt} />
        </span>
      }
    >
      {diff && <Diff label={`Diff of revision ${number}`} diff={diff} />}
    </Panel>
  ));
}
