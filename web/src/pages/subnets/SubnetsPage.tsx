import { Group } from "@mantine/core";
import type { ReactNode } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { useMay } from "~/api/session";
import { count, shortName, splitName } from "~/text/words";
import { Edit, New } from "~/ui/kinds";
import { LinkButton } from "~/ui/LinkButton";
import { Delete } from "~/ui/objects";
import { Page } from "~/ui/Page";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Table, type TableColumn } from "~/ui/Table";
import { SubnetLink } from "./SubnetLink";
import { Usage } from "./Usage";

const SubnetsQuery = graphql(`
  query Subnets {
    subnets { id cidr addressSpace gateway capacity allocated nextFree }
    subnetPools { id cidr blockSize subnets }
    l2Templates { id hosts }
  }
`);

const columns: TableColumn<ResultOf<typeof SubnetsQuery>["subnets"][number]>[] = [
  { title: "Subnet", cell: ({ id }) => <SubnetLink id={id} /> },
  {
    title: "CIDR",
    cell: ({ cidr, addressSpace }) => (
      <>
        <code>{cidr}</code> {addressSpace && <span className="soft">in {addressSpace}</span>}
      </>
    ),
  },
  { title: "Gateway", cell: ({ gateway }) => gateway && <code>{gateway}</code> },
  { title: "Given out", cell: (subnet) => <Usage {...subnet} /> },
  { title: "Next free", cell: ({ nextFree }) => (nextFree ? <code>{nextFree}</code> : "none") },
];

export function SubnetsPage() {
  const { subnets, subnetPools, l2Templates } = useLive(SubnetsQuery, {}, ["HOSTS"]);
  const mayImport = useMay();
  const empty = <Empty title="No subnets yet">A subnet gives hosts a range of addresses.</Empty>;
  return (
    <Page
      title="Subnets"
      about="The ranges that addresses come from, and the templates that hand them to hosts."
      actions={
        <>
          {mayImport && <LinkButton to="/hosts/import">Import</LinkButton>}
          <New kind="Subnet" filled />
        </>
      }
    >
      <Sheet>
        <Table label="Subnets" columns={columns} rows={subnets} keyOf={({ id }) => id} empty={empty} />
      </Sheet>
      <Panel title="Templates" aside={<New kind="L2Template" />}>
        {l2Templates.length === 0 && (
          <Empty title="No templates yet">A template is the netplan text that a group of hosts share.</Empty>
        )}
        <Rows>
          {l2Templates.map(({ id, hosts }) => (
            <Entry key={id} kind="L2Template" id={id} consequence="No host can be rendered with it any more.">
              Used by {count(hosts, "host")}
            </Entry>
          ))}
        </Rows>
      </Panel>
      <Panel title="Pools" aside={<New kind="SubnetPool" />}>
        {subnetPools.length === 0 && <Empty title="No pools">A pool is a network that subnets are cut from.</Empty>}
        <Rows>
          {subnetPools.map(({ id, cidr, blockSize, subnets }) => (
            <Entry key={id} kind="SubnetPool" id={id} consequence="No more subnets are cut from it.">
              <code>{cidr}</code> in blocks of {blockSize}, with {count(subnets.length, "subnet")} cut
            </Entry>
          ))}
        </Rows>
      </Panel>
    </Page>
  );
}

function Entry({
  kind,
  id,
  consequence,
  children,
}: {
  kind: string;
  id: string;
  consequence: string;
  children: ReactNode;
}) {
  const object = { kind, ...splitName(id) };
  const actions = (
    <Group gap={8} wrap="nowrap">
      <Edit {...object} named />
      <Delete {...object} consequences={[consequence]} />
    </Group>
  );
  return (
    <Row title={shortName(id)} aside={actions}>
      {children}
    </Row>
  );
}
