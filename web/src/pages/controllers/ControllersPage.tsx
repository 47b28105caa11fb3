import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { New } from "~/ui/kinds";
import { Page } from "~/ui/Page";
import { Empty, Sheet } from "~/ui/Panel";
import { Table, type TableColumn } from "~/ui/Table";
import { PlanLinks } from "../plans/PlanLink";
import { ControllerLink } from "./ControllerLink";
import { ControllerStatus } from "./status";

const ControllersQuery = graphql(`
  query Controllers {
    controllers { id type site state plans capabilities { id } }
  }
`);

const columns: TableColumn<ResultOf<typeof ControllersQuery>["controllers"][number]>[] = [
  { title: "Controller", cell: ({ id }) => <ControllerLink id={id} /> },
  { title: "State", cell: ({ state }) => <ControllerStatus state={state} /> },
  { title: "Type", cell: ({ type }) => type },
  { title: "Site", cell: ({ site }) => site },
  { title: "Capabilities", cell: ({ capabilities }) => capabilities.map(({ id }) => id).join(", ") },
  { title: "Used by", cell: ({ plans }) => <PlanLinks ids={plans} /> },
];

export function ControllersPage() {
  const { controllers } = useLive(ControllersQuery, {}, ["PLANS"]);
  const empty = (
    <Empty title="No controllers yet">
      A controller is a power switch, a database or a proxy. It must answer before it is saved.
    </Empty>
  );
  return (
    <Page
      title="Controllers"
      about="What plans call to fence a site, promote it or move a service."
      actions={<New kind="Controller" filled />}
    >
      <Sheet>
        <Table label="Controllers" columns={columns} rows={controllers} keyOf={({ id }) => id} empty={empty} />
      </Sheet>
    </Page>
  );
}
