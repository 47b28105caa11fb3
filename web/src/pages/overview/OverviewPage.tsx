import { useLive } from "~/api/hooks";
import { Column, Columns, Page } from "~/ui/Page";
import { Attention } from "./Attention";
import { GetStarted } from "./GetStarted";
import { OverviewQuery } from "./overview";
import { ControlPlanesSummary, HostsSummary, PlansSummary, RecentActivity, SitesSummary } from "./summaries";

export function OverviewPage() {
  const overview = useLive(OverviewQuery, {}, ["NODES", "PLANS", "CONTROL_PLANES", "HOSTS", "APPROVALS"]);
  const { plans, controlPlanes, hostCounts } = overview;
  const empty = [plans, controlPlanes, hostCounts].every((declared) => declared.length === 0);
  return (
    <Page title="Overview">
      {empty && <GetStarted overview={overview} />}
      <Attention overview={overview} />
      <Columns>
        <Column>
          <PlansSummary {...overview} />
          <RecentActivity />
        </Column>
        <Column>
          <SitesSummary />
          <HostsSummary {...overview} />
          <ControlPlanesSummary {...overview} />
        </Column>
      </Columns>
    </Page>
  );
}
