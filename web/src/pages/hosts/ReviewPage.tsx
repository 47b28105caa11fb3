import { Group, NumberInput } from "@mantine/core";
import { Link, useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { count, shortName } from "~/text/words";
import { Diff, DiffSize } from "~/ui/Diff";
import { Notice } from "~/ui/Notice";
import { Page } from "~/ui/Page";
import { Empty, Padded, Panel, Sheet } from "~/ui/Panel";
import { Decide } from "../approvals/Decide";
import { HostLink } from "./HostLink";

const ReviewQuery = graphql(`
  query HostReview {
    hostReview { groups { hash hosts diff risks } }
  }
`);

const ApproveHostsMutation = graphql(`
  mutation ApproveHosts($hash: String!, $acceptRisk: Boolean!, $comment: String!, $pace: Pace!) {
    approveHosts(hash: $hash, acceptRisk: $acceptRisk, comment: $comment, pace: $pace) { hosts { effective } rollout { id } }
  }
`);

const mostNamed = 48;

export function ReviewPage() {
  const { groups } = useLive(ReviewQuery, {}, ["HOSTS"]).hostReview;
  return (
    <Page
      title="Review changes"
      parent={<Link to="/hosts">Hosts</Link>}
      about="Hosts whose diffs differ only in their own names, MACs and addresses stand together."
    >
      {groups.length === 0 && (
        <Sheet>
          <Empty title="No host awaits approval" />
        </Sheet>
      )}
      {groups.map((group) => (
        <HostGroup key={group.hosts[0]} {...group} />
      ))}
    </Page>
  );
}

function HostGroup({ hash, hosts, diff, risks }: ResultOf<typeof ReviewQuery>["hostReview"]["groups"][number]) {
  const approve = useChange(ApproveHostsMutation);
  const [pace, setPace] = useState({ canary: 1, batchSize: 10 });
  const navigate = useNavigate();
  async function onApprove(consent: { acceptRisk: boolean; comment: string }) {
    const { rollout } = (await approve.mutateAsync({ hash, pace, ...consent })).approveHosts;
    if (rollout) await navigate({ to: "/rollouts/$id", params: { id: rollout.id } });
  }
  const paceInput = (key: keyof typeof pace, label: string) => (
    <NumberInput
      label={label}
      value={pace[key]}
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
          {hosts.slice(0, mostNamed).map((id) => (
            <HostLink key={id} id={id} />
          ))}
          {hosts.length > mostNamed && <span className="soft">and {hosts.length - mostNamed} more</span>}
        </Group>
      </Padded>
      <Diff label={`Diff of ${first}`} diff={diff} />
      {approve.data?.approveHosts.hosts.some(({ effective }) => !effective) && approve.variables?.hash === hash && (
        <Padded>
          <Notice tone="quiet" title="Your approval is in, and this now waits for another person's" />
        </Padded>
      )}
      {hosts.length > 1 && (
        <Padded>
          <Group>
            {paceInput("canary", "Agents that go first")}
            {paceInput("batchSize", "Then at a time")}
          </Group>
        </Padded>
      )}
      <Decide digest={hash} risks={risks} verb={`Approve ${count(hosts.length, "host")}`} onApprove={onApprove} />
    </Panel>
  );
}
