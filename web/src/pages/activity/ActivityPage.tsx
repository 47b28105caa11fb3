import { Button, Group, Modal } from "@mantine/core";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { Suspense } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { stringifySearch } from "~/search";
import { startOfDay } from "~/text/time";
import { Diff } from "~/ui/Diff";
import { Digest, Facts } from "~/ui/Facts";
import { Filter } from "~/ui/Filter";
import { Page } from "~/ui/Page";
import { Pager } from "~/ui/Pager";
import { Empty, Sheet, Toolbar } from "~/ui/Panel";
import { Prose } from "~/ui/Prose";
import { Status } from "~/ui/Status";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { Ago, Exact } from "~/ui/Time";
import { Verify } from "./Verify";

export const activityViews = { all: "All", done: "Done", refused: "Refused" };

const outcomes = { all: null, done: "DONE", refused: "REFUSED" } as const;

const ActivityQuery = graphql(`
  query Activity($filter: AuditFilter, $after: String) {
    auditRecords(filter: $filter, after: $after) {
      nodes { id seq time actor action object outcome detail }
      pageInfo { hasNextPage endCursor }
    }
  }
`);

type AuditRecord = ResultOf<typeof ActivityQuery>["auditRecords"]["nodes"][number];

const columns: TableColumn<AuditRecord>[] = [
  {
    title: "Action",
    cell: ({ seq, action, outcome }) => (
      <Group gap="2px 8px">
        <Link to="." search={(search) => ({ ...search, record: String(seq) })} resetScroll={false}>
          {action}
        </Link>
        {outcome === "REFUSED" && <Status tone="bad">refused</Status>}
      </Group>
    ),
  },
  { title: "Object", cell: ({ object }) => object },
  {
    title: "Detail",
    cell: ({ detail }) =>
      detail && (
        <span className="soft">
          <Prose>{detail}</Prose>
        </span>
      ),
  },
  { title: "By", cell: ({ actor }) => actor },
  { title: "When", cell: ({ time }) => <Ago time={time} /> },
];

export function ActivityPage() {
  const { view = "all", actor, object, text, from, to, after, record } = useSearch({ from: "/console/activity" });
  const limits = { actor, object, text, since: startOfDay(from), until: startOfDay(to, 1) };
  const filter = { ...limits, outcome: outcomes[view] };
  const exportAs = (format: string) =>
    `/api/v1/audit/export${stringifySearch({ ...limits, outcome: outcomes[view]?.toLowerCase(), format })}`;
  const actions = (
    <>
      <Verify />
      <Button component="a" href={exportAs("csv")}>
        Export CSV
      </Button>
      <Button component="a" href={exportAs("jsonl")}>
        Export JSON Lines
      </Button>
    </>
  );
  const { nodes, pageInfo } = useLive(ActivityQuery, { filter, after }, ["AUDIT"]).auditRecords;
  const empty = (
    <Empty title="No records match">
      The search matches any part. Person and object must match in full, such as “Subnet default/lcm”.
    </Empty>
  );
  return (
    <Page title="Activity" about="The audit trail: every change, sign-in and refusal, newest first." actions={actions}>
      <Sheet>
        <Toolbar>
          <Tabs label="Outcome" param="view" choices={activityViews} chosen={view} />
          <Group gap={8} flex="1 1 320px" justify="end">
            <Filter label="Search records" param="text" value={text} />
            <Filter label="Object" param="object" value={object} />
            <Filter label="Person" param="actor" value={actor} />
            <Filter date label="From" param="from" value={from} />
            <Filter date label="To" param="to" value={to} />
          </Group>
        </Toolbar>
        <Table label="Audit records" columns={columns} rows={nodes} keyOf={({ id }) => id} empty={empty} />
        <Pager pageInfo={pageInfo} />
      </Sheet>
      {record && (
        <Suspense>
          <RecordDialog key={record} seq={Number(record)} />
        </Suspense>
      )}
    </Page>
  );
}

const RecordQuery = graphql(`
  query AuditRecord($after: String!) {
    auditRecords(first: 1, after: $after) { nodes { seq time actor address action object outcome detail diff hash } }
  }
`);

/** One record, on whichever page of the trail it is. */
function RecordDialog({ seq }: { seq: number }) {
  const after = String(Number.isSafeInteger(seq) && seq > 0 ? seq + 1 : 1); // the trail runs newest first
  const record = useLive(RecordQuery, { after }, ["AUDIT"]).auditRecords.nodes.find((one) => one.seq === seq);
  const navigate = useNavigate();
  const close = () => navigate({ to: ".", search: (search) => ({ ...search, record: undefined }), resetScroll: false });
  if (!record) {
    return (
      <Modal opened onClose={close} title="No such record">
        <p>It has not been written yet, or is older than the trail keeps.</p>
      </Modal>
    );
  }
  return (
    <Modal opened onClose={close} size={760} title={`Record ${record.seq}: ${record.action}`}>
      <Sheet>
        <Facts
          of={{
            Object: record.object,
            Outcome: record.outcome === "DONE" ? "done" : "refused",
            Detail: record.detail,
            By: record.actor,
            From: record.address,
            When: <Exact time={record.time} />,
            "Chain hash": <Digest of={record.hash} />,
          }}
        />
        {record.diff && <Diff label="Diff" diff={record.diff} />}
      </Sheet>
    </Modal>
  );
}
