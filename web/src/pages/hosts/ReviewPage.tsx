import { Button, Group, NumberInput } from "@mantine/core";
import { Link, useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { useSession } from "~/api/session";
import { count, shortName } from "~/text/words";
import { Diff, DiffSize } from "~/ui/Diff";
import { Page } from "~/ui/Page";
import { Empty, Padded, Panel, Sheet } from "~/ui/Panel";
import { Decide } from "../approvals/Decide";
import { HostLink } from "./HostLink";

const ReviewQuery = graphql(`
  query HostReview($namespace: String!) {
    hostReview(namespace: $namespace) { groups { hash hosts diff risks approval pace { canary batchSize allAtOnce } } }
  }
`);

const ApproveHostsMutation = graphql(`
  mutation ApproveHosts($namespace: String!, $hash: String!, $acceptRisk: Boolean!, $comment: String!, $pace: Pace!) {
    approveHosts(namespace: $namespace, hash: $hash, acceptRisk: $acceptRisk, comment: $comment, pace: $pace) { rollout { id } }
  }
`);

const RejectHostsMutation = graphql(`
  mutation RejectHosts($namespace: String!, $hash: String!, $comment: String!) { rejectHosts(namespace: $namespace, hash: $hash, comment: $comment) { hosts { host } } }
`);

const mostNamed = 48;

export function ReviewPage() {
  // A team reviews its own namespaces one by one, since a group from all of them may hold other teams' hosts too.
  const { namespaces } = useSession().me.operates;
  return (
    <Page
      title="Review changes"
      parent={<Link to="/hosts">Hosts</Link>}
      about="Hosts whose diffs differ only in their own names, MACs and addresses stand together."
    >
      {(namespaces.length > 0 ? namespaces : [""]).map((namespace) => (
        <Groups key={namespace} namespace={namespace} />
      ))}
    </Page>
  );
}

function Groups({ namespace }: { namespace: string }) {
  const { groups } = useLive(ReviewQuery, { namespace }, ["HOSTS", "APPROVALS"]).hostReview;
  if (groups.length > 0)
    return groups.map((group) => <HostGroup key={group.hosts[0]} namespace={namespace} {...group} />);
  return (
    <Sheet>
      <Empty title={namespace ? `No host in ${namespace} awaits approval` : "No host awaits approval"} />
    </Sheet>
  );
}

function HostGroup({
  namespace,
  hash,
  hosts,
  diff,
  risks,
  approval,
  pace: agreed,
}: ResultOf<typeof ReviewQuery>["hostReview"]["groups"][number] & { namespace: string }) {
  const approve = useChange(ApproveHostsMutation);
  const reject = useChange(RejectHostsMutation);
  // Only what is typed here is sent. For the rest, the node keeps to an earlier approver's pace.
  const [pace, setPace] = useState({ canary: 0, batchSize: 0 });
  const shown = { canary: agreed?.canary || 1, batchSize: agreed?.batchSize || 10 };
  const [named, setNamed] = useState(mostNamed);
  const navigate = useNavigate();
  async function onApprove(consent: { acceptRisk: boolean; comment: string }) {
    const { rollout } = (await approve.mutateAsync({ namespace, hash, pace, ...consent })).approveHosts;
    if (rollout) await navigate({ to: "/rollouts/$id", params: { id: rollout.id } });
  }
  const paceInput = (key: keyof typeof pace, label: string) => (
    <NumberInput
      label={label}
      key={`${key} ${shown[key]}`}
      defaultValue={pace[key] || shown[key]}
      min={1}
      allowDecimal={false}
      hideControls
      onChange={(value) => setPace({ ...pace, [key]: Number(value) })}
    />
  );
  const first = shortName(hosts[0] ?? "");
  return (
    <Panel
      title={hosts.length > 1 ? `${first} and ${hosts.length - 1} like it` : first}
      aside={<DiffSize diff={diff} />}
    >
      <Padded>
        <Group gap="4px 16px">
          {hosts.slice(0, named).map((id) => (
            <HostLink key={id} id={id} />
          ))}
          {hosts.length > named && (
            <Button variant="subtle" h={22} px={6} onClick={() => setNamed(named + 1000)}>
              and {hosts.length - named} more
            </Button>
          )}
        </Group>
      </Padded>
      <Diff label={`Diff of ${first}`} diff={diff} />
      {hosts.length > 1 && (
        <Padded>
          <Group>
            {paceInput("canary", "Agents that go first")}
            {paceInput("batchSize", "Then at a time")}
          </Group>
          {agreed?.allAtOnce && (
            <p className="soft">The first approver chose all at once, which holds unless you set a pace.</p>
          )}
        </Padded>
      )}
      <Decide
        digest={hash}
        request={approval}
        onReject={(comment) => reject.mutateAsync({ namespace, hash, comment })}
        risks={risks}
        verb={`Approve ${count(hosts.length, "host")}`}
        onApprove={onApprove}
      />
    </Panel>
  );
}
