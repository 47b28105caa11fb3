import { graphql, type ResultOf } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Action } from "~/ui/Action";
import { Diff, DiffSize } from "~/ui/Diff";
import { Digest } from "~/ui/Facts";
import { ErrorNotice } from "~/ui/Notice";
import { Panel, Toolbar } from "~/ui/Panel";
import { Decide } from "../approvals/Decide";

export const CandidateFields = graphql(`
  fragment CandidateFields on HostCandidate { hash diff risks approval }
`);

const ApproveHostMutation = graphql(`
  mutation ApproveHost($namespace: String!, $name: String!, $hash: String!, $acceptRisk: Boolean!, $comment: String!) {
    approveHost(namespace: $namespace, name: $name, hash: $hash, acceptRisk: $acceptRisk, comment: $comment) { effective }
  }
`);

interface Props {
  host: { namespace: string; name: string };
  candidate: ResultOf<typeof CandidateFields>;
  /** The host's document, if its candidate has been rejected or rolled back. */
  declined?: string;
}

/** The file that would replace a host's effective one. Approval is of the hash on screen. */
export function Candidate({ host, candidate: { hash, diff, risks, approval }, declined }: Props) {
  const approve = useChange(ApproveHostMutation);
  const aside = (
    <>
      <Digest of={hash} />
      <DiffSize diff={diff} />
    </>
  );
  return (
    <Panel title="Candidate" aside={aside}>
      <Diff label="Diff against the effective file" diff={diff} />
      {approval && (
        <Decide
          digest={hash}
          risks={risks}
          request={approval}
          onApprove={(consent) => approve.mutateAsync({ ...host, hash, ...consent })}
        />
      )}
      {declined && <AskAgain manifest={declined} />}
    </Panel>
  );
}

const AskAgainMutation = graphql(`
  mutation AskAgain($content: String!) { apply(files: [{ content: $content }], force: true) { dryRun } }
`);

function AskAgain({ manifest }: { manifest: string }) {
  const apply = useChange(AskAgainMutation);
  return (
    <>
      <ErrorNotice error={apply.error} />
      <Toolbar>
        <span className="soft">Nobody is asked to approve this file now.</span>
        <Action busy={apply.isPending} onClick={() => apply.mutate({ content: manifest })}>
          Ask for approval again
        </Action>
      </Toolbar>
    </>
  );
}
