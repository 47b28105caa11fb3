import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { list, sentence } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Bullets } from "~/ui/Notice";
import { Padded, Panel } from "~/ui/Panel";
import { Status, type Tone } from "~/ui/Status";
import { Table, type TableColumn } from "~/ui/Table";

const ServersQuery = graphql(`
  query Servers($id: ID!) {
    postgresql(id: $id) {
      servers { site role detail timeline position streaming lagBytes lagSeconds syncState pendingRestart mistakes }
      differences { name values { site value } }
    }
  }
`);

const RestartMutation = graphql(`
  mutation RestartServers($id: ID!, $requestId: String!) { restartPostgreSQL(id: $id, requestId: $requestId) { id } }
`);

type Server = ResultOf<typeof ServersQuery>["postgresql"]["servers"][number];

/** Positions move with every write, which no topic covers. */
const refreshEvery = 2_000;

function toneOf({ role, streaming, detail }: Server): Tone {
  if (role === "primary") return "good";
  return role === "standby" && streaming && !detail ? "quiet" : "warn";
}

function lagOf({ role, lagBytes, lagSeconds }: Server): string {
  if (role !== "standby") return "";
  const known = [
    lagBytes !== null && `${lagBytes.toLocaleString()} B`,
    lagSeconds !== null && `${lagSeconds.toFixed(1)} s`,
  ];
  return known.filter(Boolean).join(", ") || "unknown";
}

const columns: TableColumn<Server>[] = [
  { title: "Site", cell: ({ site }) => site },
  {
    title: "Role",
    cell: (server) => (
      <Status tone={toneOf(server)}>
        {server.role === "standby" && !server.streaming ? "not streaming" : server.role}
      </Status>
    ),
  },
  { title: "Timeline", cell: ({ timeline }) => timeline || "" },
  { title: "Position", cell: ({ position }) => position },
  { title: "Lag", cell: lagOf },
  { title: "Sync", cell: ({ syncState }) => syncState },
];

function remarksOn({ site, detail, mistakes, pendingRestart }: Server): string[] {
  const pending = pendingRestart.length > 0 ? `a restart would change ${list(pendingRestart)}` : "";
  return [detail, pending, ...mistakes].filter(Boolean).map((text) => sentence(`At site ${site}: ${text}`));
}

/** What a plan's PostgreSQL servers say of themselves. */
export function Servers({ plan }: { plan: string }) {
  const { servers, differences } = useLive(ServersQuery, { id: plan }, ["PLANS"], refreshEvery).postgresql;
  const remarks = [
    ...servers.flatMap(remarksOn),
    ...differences.map(
      ({ name, values }) => `${name} differs: ${list(values.map(({ site, value }) => `“${value}” at site ${site}`))}.`,
    ),
  ];
  return (
    <Panel title="PostgreSQL" aside={<Restart plan={plan} />}>
      <Table label="Servers" columns={columns} rows={servers} keyOf={({ site }) => site} empty={null} />
      {remarks.length > 0 && (
        <Padded>
          <Bullets of={remarks} />
        </Padded>
      )}
    </Panel>
  );
}

function Restart({ plan }: { plan: string }) {
  const restart = useChange(RestartMutation);
  return (
    <Confirm
      title={`${plan}: restart the servers?`}
      name={plan}
      verb="Restart"
      consequences={[
        "Each server restarts in turn, in the order that its changed settings call for.",
        "Clients lose their connections when the primary restarts. Nothing fails over.",
      ]}
      onConfirm={(_, requestId) => restart.mutateAsync({ id: plan, requestId })}
    >
      Restart the servers
    </Confirm>
  );
}
