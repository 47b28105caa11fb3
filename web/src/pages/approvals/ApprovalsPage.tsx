import { Group } from "@mantine/core";
import { Link, useSearch } from "@tanstack/react-router";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { count } from "~/text/words";
import { Page } from "~/ui/Page";
import { Pager } from "~/ui/Pager";
import { Empty, Sheet, Toolbar } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { Ago } from "~/ui/Time";
import { ApprovalStatus } from "./status";

export const approvalViews = { waiting: "Waiting", all: "All" };

const ApprovalsQuery = graphql(`
  query Approvals($states: [ApprovalState!], $after: String) {
    approvals(states: $states, after: $after) {
      nodes { id kind summary risks state required approvers requestedBy requestedAt }
      totalCount
      pageInfo { hasNextPage endCursor }
    }
  }
`);

type Approval = ResultOf<typeof ApprovalsQuery>["approvals"]["nodes"][number];

const columns: TableColumn<Approval>[] = [
  {
    title: "Request",
    cell: ({ id, summary }) => (
      <Link to="/approvals/$id" params={{ id }}>
        {summary}
      </Link>
    ),
  },
  {
    title: "State",
    cell: ({ state, risks, required, approvers }) => (
      <Group gap={6}>
        <ApprovalStatus state={state} />
        {state === "PENDING" && required > 1 && <Status tone="quiet">{`${approvers.length} of ${required}`}</Status>}
        {risks.length > 0 && <Status tone="bad">high risk</Status>}
      </Group>
    ),
  },
  { title: "Kind", cell: ({ kind }) => kind },
  { title: "Asked by", cell: ({ requestedBy }) => requestedBy },
  { title: "Asked", cell: ({ requestedAt }) => <Ago time={requestedAt} /> },
];

export function ApprovalsPage() {
  const { view = "waiting", after } = useSearch({ from: "/console/approvals" });
  const { approvals } = useLive(ApprovalsQuery, { states: view === "waiting" ? ["PENDING"] : null, after }, [
    "APPROVALS",
  ]);
  const total = count(approvals.totalCount, "request");
  const empty = (
    <Empty title={view === "waiting" ? "Nothing waits for approval" : "No requests yet"}>
      A step that could take something down, such as a change to a live host's network, stops here first.
    </Empty>
  );
  return (
    <Page title="Approvals" about="Steps that wait for a person to approve them.">
      <Sheet>
        <Toolbar>
          <Tabs label="Requests to show" param="view" choices={approvalViews} chosen={view} />
          <span className="soft">{total}</span>
        </Toolbar>
        <Table label="Approvals" columns={columns} rows={approvals.nodes} keyOf={({ id }) => id} empty={empty} />
        <Pager pageInfo={approvals.pageInfo} />
      </Sheet>
    </Page>
  );
}
