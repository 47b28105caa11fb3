import { Link } from "@tanstack/react-router";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { count, shortName } from "~/text/words";
import { Page } from "~/ui/Page";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Table, type TableColumn } from "~/ui/Table";
import { SubnetLink } from "./SubnetLink";
import { Usage } from "./Usage";

const SubnetsQuery = graphql(`
  query Subnets {
    subnets { id cidr gateway capacity allocated nextFree }
    l2Templates { id hosts manifest }
  }
`);

const columns: TableColumn<ResultOf<typeof SubnetsQuery>["subnets"][number]>[] = [
  { title: "Subnet", cell: ({ id }) => <SubnetLink id={id} /> },
  { title: "CIDR", cell: ({ cidr }) => <code>{cidr}</code> },
  { title: "Gateway", cell: ({ gateway }) => gateway && <code>{gateway}</code> },
  { title: "Given out", cell: (subnet) => <Usage {...subnet} /> },
  { title: "Next free", cell: ({ nextFree }) => (nextFree ? <code>{nextFree}</code> : "none") },
];

export function SubnetsPage() {
  const { subnets, l2Templates } = useLive(SubnetsQuery, {}, ["HOSTS"]);
  const empty = (
    <Empty title="No subnets yet">
      <Link to="/apply">Apply</Link> a Subnet to give hosts a range of addresses.
    </Empty>
  );
  return (
    <Page title="Subnets" about="The ranges that addresses come from, and the templates that hand them to hosts.">
      <Sheet>
        <Table label="Subnets" columns={columns} rows={subnets} keyOf={({ id }) => id} empty={empty} />
      </Sheet>
      {l2Templates.length > 0 && (
        <Panel title="Templates">
          <Rows>
            {l2Templates.map(({ id, hosts, manifest }) => (
              <Row
                key={id}
                title={shortName(id)}
                aside={
                  <Link to="/apply" state={{ manifest }} aria-label={`Edit ${shortName(id)}`}>
                    Edit
                  </Link>
                }
              >
                Used by {count(hosts, "host")}
              </Row>
            ))}
          </Rows>
        </Panel>
      )}
    </Page>
  );
}
