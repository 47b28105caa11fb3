import { Group, NumberInput } from "@mantine/core";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { useSession } from "~/api/session";
import { count, sentence } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { Once } from "~/ui/Listing";
import { Page } from "~/ui/Page";
import { Sheet } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import { Table } from "~/ui/Table";
import { Doctor } from "./Doctor";

const ClusterQuery = graphql(`
  query Cluster {
    cluster { quorum trouble spare nodes { name site version address leader voter reachable stopped } }
  }
`);

const InviteMutation = graphql(`mutation Invite($seconds: Int!) { inviteNode(expiresInSeconds: $seconds) { text } }`);
const RemoveMutation = graphql(`mutation RemoveNode($name: String!) { removeNode(name: $name) }`);
const RotateMutation = graphql(`mutation RotateClusterKey { rotateClusterKey }`);

type Cluster = ResultOf<typeof ClusterQuery>["cluster"];

export function useCluster() {
  return useLive(ClusterQuery, {}, ["NODES"]).cluster;
}

export function Quorum({ quorum }: Cluster) {
  return <Status tone={quorum ? "good" : "bad"}>{quorum ? "quorum" : "no quorum"}</Status>;
}

export function margin({ quorum, trouble, spare, nodes }: Cluster): string {
  if (!quorum) return sentence(trouble);
  if (spare > 0) return `${count(spare, "more node")} may fail.`;
  const away = nodes.filter(({ voter, reachable }) => voter && !reachable).length;
  if (away > 0) return `With ${away} of ${nodes.length} nodes away, one more failure would end quorum.`;
  return "No node may fail: automatic failover takes three, at three sites.";
}

export function NodeStatus({ leader, voter, reachable, stopped }: Cluster["nodes"][number]) {
  if (!reachable) return <Status tone={stopped ? "warn" : "bad"}>{stopped ? "stopped" : "unreachable"}</Status>;
  return <Status tone={voter ? "good" : "busy"}>{leader ? "leader" : voter ? "voter" : "catching up"}</Status>;
}

export function ClusterPage() {
  const cluster = useCluster();
  const serving = useSession().nodes.find(({ self }) => self)?.name;
  const [invite, remove] = [useChange(InviteMutation), useChange(RemoveMutation)];
  const rotate = useChange(RotateMutation);
  const rotateButton = (
    <Confirm
      title="Rotate the cluster key?"
      name="cluster"
      verb="Rotate"
      needs="ADMIN"
      unless={cluster.nodes.some(({ reachable }) => !reachable) && "Every node must be up. Start or remove the others."}
      consequences={[
        "A removed or stolen node can then read nothing that is stored later, and cannot join in.",
        "Everyone must sign in again, you too. Tokens stay, and invites end.",
      ]}
      onConfirm={() => rotate.mutateAsync({})}
    >
      Rotate the cluster key
    </Confirm>
  );
  const inviteButton = (
    <Ask
      label="Invite a node"
      verb="Make an invite"
      needs="ADMIN"
      onSubmit={async ({ number }) => {
        const { text } = (await invite.mutateAsync({ seconds: Math.round(60 * number("minutes")) })).inviteNode;
        return { show: <Once what="invite" text={text} /> };
      }}
    >
      <NumberInput
        name="minutes"
        label="Minutes that it lasts"
        description="Give it to the new node with --join-file."
        defaultValue={60}
        min={1}
        hideControls
      />
    </Ask>
  );
  const removeButton = (name: string) => (
    <Confirm
      title={`Remove node ${name}?`}
      name={name}
      verb="Remove"
      needs="ADMIN"
      unless={cluster.nodes.length === 1 && "It is the only node."}
      consequences={[
        ...(name === serving
          ? ["This node serves the page that you are on, which will stop working. Go on at another node."]
          : []),
        "It stops voting and calling controllers, and can never come back.",
        "Its data folder still holds the cluster's key: wipe it, and rotate the cluster key.",
      ]}
      onConfirm={() => remove.mutateAsync({ name })}
    >
      Remove
    </Confirm>
  );
  const buttons = (
    <Group gap={8}>
      {rotateButton}
      {inviteButton}
    </Group>
  );
  return (
    <Page title="Cluster" status={<Quorum {...cluster} />} about={margin(cluster)} actions={buttons}>
      <Sheet>
        <Table
          label="Nodes"
          columns={[
            { title: "Node", cell: ({ name }) => name },
            { title: "State", cell: (node) => <NodeStatus {...node} /> },
            { title: "Site", cell: ({ site }) => site },
            { title: "Address", cell: ({ address }) => address && <code>{address}</code> },
            { title: "Version", cell: ({ version }) => version },
            { title: "Actions", cell: ({ name }) => removeButton(name) },
          ]}
          rows={cluster.nodes}
          keyOf={({ name }) => name}
          empty={null}
        />
      </Sheet>
      <Doctor />
    </Page>
  );
}
