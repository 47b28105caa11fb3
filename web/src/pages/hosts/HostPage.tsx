import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { found } from "~/api/failure";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Digest, Facts, Values } from "~/ui/Facts";
import { Copy, Listing } from "~/ui/Listing";
import { Bullets, Notice } from "~/ui/Notice";
import { Delete, Manifest } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { Ago } from "~/ui/Time";
import { SubnetLink } from "../subnets/SubnetLink";
import { Candidate, CandidateFields } from "./Candidate";
import { History } from "./History";
import { HostStatus, hostTones } from "./status";

export const hostViews = { network: "Network", history: "History", manifest: "Manifest" };

const HostQuery = graphql(
  `
  query Host($namespace: String!, $name: String!) {
    host(namespace: $namespace, name: $name) {
      phase message warnings template updateMode manifest
      labels { key value }
      nics { name mac primary }
      addresses { address interface subnet services }
      effective { number hash path content effectiveAt }
      candidate { ...CandidateFields }
    }
  }
`,
  [CandidateFields],
);

type Host = NonNullable<ResultOf<typeof HostQuery>["host"]>;

export function HostPage() {
  const key = useParams({ from: "/console/hosts/$namespace/$name" });
  const { view = "network" } = useSearch({ from: "/console/hosts/$namespace/$name" });
  const host = found(useLive(HostQuery, key, ["HOSTS", "APPROVALS"]).host);
  const navigate = useNavigate();
  return (
    <Page
      title={key.name}
      parent={<Link to="/hosts">Hosts</Link>}
      status={<HostStatus state={host.phase} />}
      actions={
        <Delete
          kind="IpamHost"
          {...key}
          consequences={[
            "Its addresses are freed, and may go to another host while this one still uses them.",
            "Its netplan file is no longer served.",
          ]}
          onDeleted={() => navigate({ to: "/hosts" })}
        />
      }
    >
      <Remarks {...host} />
      <Tabs label="Views of the host" param="view" choices={hostViews} chosen={view} />
      <Columns>
        <Column>
          {view === "network" && host.candidate && <Candidate host={key} candidate={host.candidate} />}
          {view === "network" && <Network {...host} />}
          {view === "history" && <History host={key} />}
          {view === "manifest" && <Manifest text={host.manifest} />}
        </Column>
        <Details host={host} namespace={key.namespace} />
      </Columns>
    </Page>
  );
}

function Remarks({ phase, message, warnings }: Host) {
  const explained = phase !== "READY" && phase !== "AWAITING_APPROVAL" && message;
  return (
    <>
      {explained && <Notice tone={hostTones[phase]} title={sentence(message)} />}
      {warnings.length > 0 && (
        <Notice tone="warn" title="Worth a look">
          <Bullets of={warnings} />
        </Notice>
      )}
    </>
  );
}

const addressColumns: TableColumn<Host["addresses"][number]>[] = [
  { title: "Address", cell: ({ address }) => <code>{address}</code> },
  { title: "Interface", cell: (address) => <code>{address.interface}</code> },
  { title: "Subnet", cell: ({ subnet }) => subnet && <SubnetLink id={subnet} /> },
  { title: "Services", cell: ({ services }) => services.join(", ") },
];

function Network({ addresses, effective }: Host) {
  if (!effective) {
    return (
      <Sheet>
        <Empty title="No effective file yet">The host's first good render becomes effective at once.</Empty>
      </Sheet>
    );
  }
  return (
    <>
      <Panel title="Addresses">
        <Table
          label="Addresses"
          columns={addressColumns}
          rows={addresses}
          keyOf={({ address }) => address}
          empty={<Empty title="The effective file has no addresses" />}
        />
      </Panel>
      <Panel title="Effective file" aside={<Copy text={effective.content} />}>
        <Listing label={effective.path} text={effective.content} />
      </Panel>
    </>
  );
}

function Details({ host, namespace }: { host: Host; namespace: string }) {
  const { effective, labels } = host;
  return (
    <Column>
      <Panel title="Details">
        <Facts
          of={{
            Namespace: namespace,
            Template: host.template,
            Updates: host.updateMode,
            Revision: effective?.number,
            Effective: effective && <Ago time={effective.effectiveAt} />,
            Hash: effective && <Digest of={effective.hash} />,
            Path: effective && <code>{effective.path}</code>,
            Labels: labels.length > 0 && <Values of={labels.map(({ key, value }) => `${key}=${value}`)} />,
          }}
        />
      </Panel>
      <Panel title="NICs">
        <Rows>
          {host.nics.map(({ name, mac, primary }) => (
            <Row
              key={mac}
              title={
                <>
                  <code>{name}</code> {primary && <span className="label">primary</span>}
                </>
              }
              aside={<code>{mac}</code>}
            />
          ))}
        </Rows>
      </Panel>
    </Column>
  );
}
