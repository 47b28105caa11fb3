import { Group } from "@mantine/core";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { useMay } from "~/api/session";
import { New } from "~/ui/kinds";
import { LinkButton } from "~/ui/LinkButton";
import { Page } from "~/ui/Page";
import { Empty, Sheet } from "~/ui/Panel";
import { Table, type TableColumn } from "~/ui/Table";
import { Ago } from "~/ui/Time";
import { describeOperation } from "./Operation";
import { PlanLink } from "./PlanLink";
import { PlanStanding, StandingFields } from "./PlanStanding";
import { SiteStatus } from "./status";

const PlansQuery = graphql(
  `
  query Plans {
    plans {
      id displayName epoch ...StandingFields
      sites { site state }
      operation { kind site startedAt }
    }
  }
`,
  [StandingFields],
);

const columns: TableColumn<ResultOf<typeof PlansQuery>["plans"][number]>[] = [
  { title: "Plan", cell: (plan) => <PlanLink {...plan} /> },
  { title: "State", cell: (plan) => <PlanStanding {...plan} /> },
  {
    title: "Sites",
    cell: ({ sites }) => (
      <Group gap="4px 16px">
        {sites.map(({ site, state }) => (
          <span key={site}>
            {site} <SiteStatus state={state} />
          </span>
        ))}
      </Group>
    ),
  },
  { title: "Epoch", cell: ({ epoch }) => epoch },
  {
    title: "Last operation",
    cell: ({ operation }) =>
      operation && (
        <>
          {describeOperation(operation)}, <Ago time={operation.startedAt} />
        </>
      ),
  },
];

export function PlansPage() {
  const { plans } = useLive(PlansQuery, {}, ["PLANS"]);
  const mayProtect = useMay("ADMIN");
  const empty = (
    <Empty title="No plans yet">Add its controllers first. A new plan only observes until you adopt an owner.</Empty>
  );
  return (
    <Page
      title="Plans"
      about="Each keeps one resource active at exactly one site."
      actions={
        <>
          {mayProtect && <LinkButton to="/protect">Protect a database</LinkButton>}
          <New kind="AvailabilityPlan" filled />
        </>
      }
    >
      <Sheet>
        <Table label="Plans" columns={columns} rows={plans} keyOf={({ id }) => id} empty={empty} />
      </Sheet>
    </Page>
  );
}
