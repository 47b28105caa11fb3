// The overview's small panels, one for each part of the product.

import { Link } from "@tanstack/react-router";
import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { count } from "~/text/words";
import { Panel, Toolbar } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Status } from "~/ui/Status";
import { Ago } from "~/ui/Time";
import { margin, NodeStatus, Quorum, useCluster } from "../cluster/ClusterPage";
import { RuntimeStatus } from "../control-plane/status";
import { HostStatus } from "../hosts/status";
import { Diagram } from "../plans/Diagram";
import { PlanLink } from "../plans/PlanLink";
import { PlanStanding } from "../plans/PlanStanding";
import type { Overview } from "./overview";

export function PlansSummary({ plans }: Overview) {
  return plans.map((plan) => (
    <Panel key={plan.id} title={<PlanLink {...plan} />} aside={<PlanStanding {...plan} />}>
      <Diagram plan={plan} />
    </Panel>
  ));
}

export function HostsSummary({ hostCounts }: Overview) {
  const total = hostCounts.reduce((sum, { count }) => sum + count, 0);
  if (total === 0) return null;
  return (
    <Panel title="Hosts" aside={<Link to="/hosts">{count(total, "host")}</Link>}>
      <Rows>
        {hostCounts.map(({ phase, count }) => (
          <Row key={phase} title={<HostStatus state={phase} />} aside={<code>{count}</code>} />
        ))}
      </Rows>
    </Panel>
  );
}

export function ControlPlanesSummary({ controlPlanes }: Overview) {
  if (controlPlanes.length === 0) return null;
  return (
    <Panel title="Control plane">
      <Rows>
        {controlPlanes.map(({ name, node, runtimeState }) => (
          <Row
            key={node}
            title={
              <Link to="/control-plane" search={{ node }}>
                {name}
              </Link>
            }
            aside={<RuntimeStatus state={runtimeState} />}
          >
            On {node}
          </Row>
        ))}
      </Rows>
    </Panel>
  );
}

export function SitesSummary() {
  const cluster = useCluster();
  return (
    <Panel title="Sites" aside={<Quorum {...cluster} />}>
      <Rows>
        {cluster.nodes
          .toSorted((a, b) => a.site.localeCompare(b.site))
          .map((node) => (
            <Row key={node.name} title={`Site ${node.site}`} aside={<NodeStatus {...node} />}>
              Node <Link to="/cluster">{node.name}</Link>
            </Row>
          ))}
      </Rows>
      <Toolbar>
        <span className="soft">{margin(cluster)}</span>
      </Toolbar>
    </Panel>
  );
}

const RecentQuery = graphql(`
  query RecentActivity {
    auditRecords(first: 5) {
      nodes { id time actor action object outcome }
    }
  }
`);

export function RecentActivity() {
  const records = useLive(RecentQuery, {}, ["AUDIT"]).auditRecords.nodes;
  return (
    <Panel title="Recent activity" aside={<Link to="/activity">All activity</Link>}>
      <Rows>
        {records.map(({ id, time, actor, action, object, outcome }) => (
          <Row
            key={id}
            title={
              <>
                <span className="soft">{actor}</span> {action} <span className="soft">{object}</span>{" "}
                {outcome === "REFUSED" && <Status tone="bad">refused</Status>}
              </>
            }
            aside={<Ago time={time} />}
          />
        ))}
      </Rows>
    </Panel>
  );
}
