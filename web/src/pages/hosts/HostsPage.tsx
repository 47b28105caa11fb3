import { CatchBoundary, type ErrorComponentProps, useSearch } from "@tanstack/react-router";
import type { VariablesOf } from "gql.tada";
import { Suspense } from "react";
import { hasCode } from "~/api/failure";
import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { useMay } from "~/api/session";
import { Loading } from "~/shell/fallbacks";
import { count, sentence } from "~/text/words";
import { Filter } from "~/ui/Filter";
import { New } from "~/ui/kinds";
import { LinkButton } from "~/ui/LinkButton";
import { Page } from "~/ui/Page";
import { Pager } from "~/ui/Pager";
import { Empty, Sheet, Toolbar } from "~/ui/Panel";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { Ago } from "~/ui/Time";
import { Export } from "./Export";
import { DeleteByLabel } from "./edits";
import { HostLink } from "./HostLink";
import { HostStatus } from "./status";

export const hostsViews = { all: "All", waiting: "Awaiting approval", failed: "Failed" };

const phases: Record<keyof typeof hostsViews, Schema<"HostPhase">[] | null> = {
  all: null,
  waiting: ["AWAITING_APPROVAL"],
  failed: ["FAILED", "REVERTED"],
};

const HostsQuery = graphql(`
  query Hosts($filter: HostFilter, $after: String) {
    hosts(filter: $filter, after: $after) {
      nodes { id phase template addresses { address } effective { effectiveAt } }
      totalCount
      pageInfo { hasNextPage endCursor }
    }
  }
`);

type Host = ResultOf<typeof HostsQuery>["hosts"]["nodes"][number];

const columns: TableColumn<Host>[] = [
  { title: "Host", cell: ({ id }) => <HostLink id={id} /> },
  { title: "State", cell: ({ phase }) => <HostStatus state={phase} /> },
  { title: "Addresses", cell: Addresses },
  { title: "Template", cell: ({ template }) => template },
  { title: "File changed", cell: ({ effective }) => effective && <Ago time={effective.effectiveAt} /> },
];

function Addresses({ addresses: [first, ...others] }: Host) {
  if (!first) return null;
  return (
    <>
      <code>{first.address}</code> {others.length > 0 && <span className="soft">and {others.length} more</span>}
    </>
  );
}

const CountsQuery = graphql(`query HostCounts { hostCounts { phase count } }`);

export function HostsPage() {
  const { view = "all", text, labels, after } = useSearch({ from: "/console/hosts" });
  const filter = { phases: phases[view], text, selector: labels };
  const { hostCounts } = useLive(CountsQuery, {}, ["HOSTS"]);
  const mayImport = useMay();
  const waiting = hostCounts.find(({ phase }) => phase === "AWAITING_APPROVAL")?.count ?? 0;
  const review = waiting > 0 && (
    <LinkButton to="/hosts/review" variant="filled">
      Review {count(waiting, "change")}
    </LinkButton>
  );
  return (
    <Page
      title="Hosts"
      about="Bare-metal hosts, their addresses and their netplan files."
      actions={
        <>
          <Export filter={filter} />
          {mayImport && <LinkButton to="/hosts/import">Import</LinkButton>}
          <New kind="IpamHost" filled={!review} />
          {review}
        </>
      }
    >
      <Sheet>
        <Toolbar>
          <Tabs label="Hosts to show" param="view" choices={hostsViews} chosen={view} />
          <Filter label="Name, address or MAC" param="text" value={text} />
          <Filter label="Labels, such as rack=7" param="labels" value={labels} />
          {labels && <DeleteByLabel selector={labels} />}
        </Toolbar>
        <CatchBoundary getResetKey={() => JSON.stringify([filter, after])} errorComponent={FilterRefused}>
          <Suspense fallback={<Loading />}>
            <HostList filter={filter} after={after} anyHosts={hostCounts.length > 0} />
          </Suspense>
        </CatchBoundary>
      </Sheet>
    </Page>
  );
}

/** A filter is refused while it is half typed. The page stays, so that typing can go on. */
function FilterRefused({ error }: ErrorComponentProps) {
  if (!hasCode(error, "INVALID_ARGUMENT")) throw error;
  return <Empty title="This filter is not complete">{sentence(error.message)}</Empty>;
}

function HostList({ anyHosts, ...variables }: VariablesOf<typeof HostsQuery> & { anyHosts: boolean }) {
  const { hosts } = useLive(HostsQuery, variables, ["HOSTS"]);
  const empty = anyHosts ? (
    <Empty title="No hosts match" />
  ) : (
    <Empty title="No hosts yet">With a subnet and a template, a host gets its addresses and a netplan file.</Empty>
  );
  return (
    <>
      <Table label="Hosts" columns={columns} rows={hosts.nodes} keyOf={({ id }) => id} empty={empty} />
      <Pager pageInfo={hosts.pageInfo} total={count(hosts.totalCount, "host")} />
    </>
  );
}
