import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { found } from "~/api/failure";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { count, shortName } from "~/text/words";
import { Facts, Values } from "~/ui/Facts";
import { Delete, Manifest } from "~/ui/objects";
import { Columns, Page } from "~/ui/Page";
import { Pager } from "~/ui/Pager";
import { Empty, Panel } from "~/ui/Panel";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { HostLink } from "../hosts/HostLink";
import { Usage } from "./Usage";

export const subnetViews = { addresses: "Addresses", manifest: "Manifest" };

const SubnetQuery = graphql(`
  query Subnet($namespace: String!, $name: String!, $after: String) {
    subnet(namespace: $namespace, name: $name) {
      cidr gateway nameservers ranges capacity allocated nextFree manifest
      labels { key value }
    }
    subnetAddresses(namespace: $namespace, name: $name, after: $after) {
      nodes { address host key ipaddr }
      pageInfo { hasNextPage endCursor }
    }
  }
`);

const columns: TableColumn<ResultOf<typeof SubnetQuery>["subnetAddresses"]["nodes"][number]>[] = [
  { title: "Address", cell: ({ address }) => <code>{address}</code> },
  { title: "Held by", cell: ({ host, ipaddr }) => (host ? <HostLink id={host} /> : `IPaddr ${shortName(ipaddr)}`) },
  { title: "As", cell: ({ key }) => key && <code>{key}</code> },
];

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
        <Delete
          kind="Subnet"
          {...key}
          consequences={["A host whose template names this subnet can no longer be rendered."]}
          unless={subnet.allocated > 0 && `It has given out ${addresses}. Delete what holds them first.`}
          onDeleted={() => navigate({ to: "/subnets" })}
        />
      }
    >
      <Tabs label="Views of the subnet" param="view" choices={subnetViews} chosen={view} />
      <Columns>
        {view === "manifest" ? (
          <Manifest text={subnet.manifest} />
        ) : (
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
        )}
        <Panel title="Details">
          <Facts
            of={{
              Namespace: key.namespace,
              CIDR: <code>{subnet.cidr}</code>,
              Gateway: subnet.gateway && <code>{subnet.gateway}</code>,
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
