import { graphql, type ResultOf } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Diff, DiffSize } from "~/ui/Diff";
import { Digest } from "~/ui/Facts";
import { Panel } from "~/ui/Panel";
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
}

/** The file that would replace a host's effective one. Approval is of the hash on screen. */
export function Candidate({ host, candidate: { hash, diff, risks, approval } }: Props) {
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
      <Decide
        digest={hash}
        risks={risks}
        request={approval}
        onApprove={(consent) => approve.mutateAsync({ ...host, hash, ...consent })}
      />
    </Panel>
  );
}
