import { TextInput } from "@mantine/core";
import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { found } from "~/api/failure";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { count, shortName, splitName } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Facts, Values } from "~/ui/Facts";
import { Edit, formOf, New } from "~/ui/kinds";
import { Notice } from "~/ui/Notice";
import { Delete, Manifest } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Pager } from "~/ui/Pager";
import { Empty, Panel } from "~/ui/Panel";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { HostLink } from "../hosts/HostLink";
import { PlanLink } from "../plans/PlanLink";
import { AddressMap } from "./AddressMap";
import { Merge, Split } from "./edits";
import { Usage } from "./Usage";

export const subnetViews = { addresses: "Addresses", manifest: "Manifest" };

const SubnetQuery = graphql(`
  query Subnet($namespace: String!, $name: String!, $after: String) {
    subnet(namespace: $namespace, name: $name) {
      cidr gateway nameservers ranges capacity allocated nextFree manifest addressSpace vlanId mtu
      labels { key value }
    }
    subnetAddresses(namespace: $namespace, name: $name, after: $after) {
      nodes { address host key ipaddr plan }
      pageInfo { hasNextPage endCursor }
    }
  }
`);

const columns: TableColumn<ResultOf<typeof SubnetQuery>["subnetAddresses"]["nodes"][number]>[] = [
  { title: "Address", cell: ({ address }) => <code>{address}</code> },
  {
    title: "Held by",
    cell: ({ host, plan }) =>
      host ? (
        <HostLink id={host} />
      ) : plan ? (
        <>
          Plan <PlanLink id={plan} />
        </>
      ) : (
        "nothing yet"
      ),
  },
  { title: "As", cell: ({ key }) => key && <code>{key}</code> },
  { title: "Reservation", cell: ({ ipaddr }) => ipaddr && <Reservation id={ipaddr} /> },
];

function Reservation({ id }: { id: string }) {
  const object = { kind: "IPaddr", ...splitName(id) };
  return (
    <>
      <Link {...formOf(object)}>{shortName(id)}</Link>{" "}
      <Delete {...object} consequences={["Its address may be given out, once no host holds it."]} />
    </>
  );
}

const AllocateMutation = graphql(`
  mutation Allocate($namespace: String!, $subnet: String!, $name: String!) {
    allocateAddress(namespace: $namespace, subnet: $subnet, name: $name) { address }
  }
`);

function Allocate({ namespace, name: subnet }: { namespace: string; name: string }) {
  const allocate = useChange(AllocateMutation);
  return (
    <Ask
      label="Reserve the next address"
      verb="Reserve"
      onSubmit={async ({ text }) => {
        const { address } = (await allocate.mutateAsync({ namespace, subnet, name: text("name") })).allocateAddress;
        return { show: <Notice tone="good" title={`${address} is reserved`} /> };
      }}
    >
      <TextInput
        name="name"
        label="Name"
        description="Asking again with the same name gives the same address."
        data-autofocus
      />
    </Ask>
  );
}

export function SubnetPage() {
  const key = useParams({ from: "/console/subnets/$namespace/$name" });
  const { view = "addresses", after } = useSearch({ from: "/console/subnets/$namespace/$name" });
  const answer = useLive(SubnetQuery, { ...key, after }, ["HOSTS"]);
  const subnet = found(answer.subnet);
  const held = answer.subnetAddresses;
  const navigate = useNavigate();
  const addresses = count(subnet.allocated, "address", "addresses");
  return (
    <Page
      title={key.name}
      parent={<Link to="/subnets">Subnets</Link>}
      actions={
        <>
          <Allocate {...key} />
          <New kind="IPaddr" />
          <Edit kind="Subnet" {...key} />
          <Split {...key} />
          <Merge {...key} />
          <Delete
            kind="Subnet"
            {...key}
            consequences={["A host whose template names this subnet can no longer be rendered."]}
            unless={subnet.allocated > 0 && `It has given out ${addresses}. Delete what holds them first.`}
            onDeleted={() => navigate({ to: "/subnets" })}
          />
        </>
      }
    >
      <Tabs label="Views of the subnet" param="view" choices={subnetViews} chosen={view} />
      <Columns>
        {view === "manifest" ? (
          <Manifest text={subnet.manifest} />
        ) : (
          <Column>
            <AddressMap {...key} />
            <Panel title="Addresses" aside={<Usage {...subnet} />}>
              <Table
                label="Addresses"
                columns={columns}
                rows={held.nodes}
                keyOf={({ address }) => address}
                empty={<Empty title="No address is given out" />}
              />
              <Pager pageInfo={held.pageInfo} total={addresses} />
            </Panel>
          </Column>
        )}
        <Panel title="Details">
          <Facts
            of={{
              Namespace: key.namespace,
              CIDR: <code>{subnet.cidr}</code>,
              Gateway: subnet.gateway && <code>{subnet.gateway}</code>,
              "Address space": subnet.addressSpace,
              VLAN: subnet.vlanId > 0 && subnet.vlanId,
              MTU: subnet.mtu > 0 && subnet.mtu,
              DNS: <Values of={subnet.nameservers} />,
              Ranges: <Values of={subnet.ranges} />,
              "Next free": <Values of={subnet.nextFree ? [subnet.nextFree] : []} />,
              Labels: subnet.labels.length > 0 && (
                <Values of={subnet.labels.map(({ key, value }) => `${key}=${value}`)} />
              ),
            }}
          />
        </Panel>
      </Columns>
    </Page>
  );
}
