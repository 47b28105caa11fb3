import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { lazy, Suspense } from "react";
import { found } from "~/api/failure";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { scopes, Within } from "~/api/session";
import { sentence } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Diff } from "~/ui/Diff";
import { Digest, Facts, Values } from "~/ui/Facts";
import { Edit } from "~/ui/kinds";
import { Copy, Listing, Once } from "~/ui/Listing";
import { Bullets, Notice } from "~/ui/Notice";
import { Delete, Manifest } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Panel, Sheet, Toolbar } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Table, type TableColumn } from "~/ui/Table";
import { Tabs } from "~/ui/Tabs";
import { Ago } from "~/ui/Time";
import { MoveButton } from "../plans/MoveButton";
import { PlanLink } from "../plans/PlanLink";
import { RolloutLink } from "../rollouts/RolloutPages";
import { SubnetLink } from "../subnets/SubnetLink";
import { Candidate, CandidateFields } from "./Candidate";
import { Rename } from "./edits";
import { History } from "./History";
import { HostStatus, hostTones } from "./status";

const Interfaces = lazy(() => import("./Interfaces"));

export const hostViews = { network: "Network", history: "History", manifest: "Manifest" };

const HostQuery = graphql(
  `
  query Host($namespace: String!, $name: String!) {
    host(namespace: $namespace, name: $name) {
      phase message warnings template updateMode manifest rollout
      duties { plan site standby }
      agent { lastSeen appliedHash drift differences }
      labels { key value }
      nics { name mac primary }
      addresses { address interface subnet services }
      effective { number hash path content effectiveAt }
      candidate { content ...CandidateFields }
    }
  }
`,
  [CandidateFields],
);

type Host = NonNullable<ResultOf<typeof HostQuery>["host"]>;

export function HostPage() {
  const key = useParams({ from: "/console/hosts/$namespace/$name" });
  const { view = "network" } = useSearch({ from: "/console/hosts/$namespace/$name" });
  const host = found(useLive(HostQuery, key, ["HOSTS", "APPROVALS", "PLANS"]).host);
  const declined = host.phase === "REJECTED" || host.phase === "ROLLED_BACK";
  const navigate = useNavigate();
  return (
    <Page
      title={key.name}
      parent={<Link to="/hosts">Hosts</Link>}
      status={<HostStatus state={host.phase} />}
      actions={
        <>
          <Edit kind="IpamHost" {...key} />
          <Rename {...key} />
          <Delete
            kind="IpamHost"
            {...key}
            consequences={[
              "Its pins are deleted.",
              host.agent
                ? "The addresses that its agent last reported stay reserved, until you delete those reservations."
                : "Its addresses are freed. They rest for a day, and may then go to another host.",
              "Its netplan file is no longer served.",
            ]}
            onDeleted={() => navigate({ to: "/hosts" })}
          />
        </>
      }
    >
      <Remarks {...host} />
      <Tabs label="Views of the host" param="view" choices={hostViews} chosen={view} />
      <Columns>
        <Column>
          {view === "network" && host.candidate && (
            <Candidate host={key} candidate={host.candidate} declined={declined ? host.manifest : undefined} />
          )}
          {view === "network" && host.effective && (
            <Suspense>
              <Interfaces effective={host.effective.content} candidate={host.candidate?.content} />
            </Suspense>
          )}
          {view === "network" && <Network {...host} />}
          {view === "history" && <History host={key} />}
          {view === "manifest" && <Manifest text={host.manifest} />}
        </Column>
        <Details host={host} {...key} />
      </Columns>
    </Page>
  );
}

function Remarks({ phase, message, warnings, duties, candidate }: Host) {
  const explained = phase !== "READY" && phase !== "AWAITING_APPROVAL" && message;
  return (
    <>
      {explained && <Notice tone={hostTones[phase]} title={sentence(message)} />}
      {candidate && duties.map((role) => <ActiveRole key={role.plan} {...role} />)}
      {warnings.length > 0 && (
        <Notice tone="warn" title="Worth a look">
          <Bullets of={warnings} />
        </Notice>
      )}
    </>
  );
}

function ActiveRole({ plan, site, standby }: Host["duties"][number]) {
  const move = {
    kind: "SWITCHOVER",
    site: standby,
    effect: `site ${site} is demoted, and site ${standby} takes over once it has caught up; nothing is fenced or lost`,
    refusal: standby ? "" : "no other site of the plan is a standby that can be switched to",
  } as const;
  return (
    <Notice tone="warn" title="This host is active for a plan">
      <p>
        It carries <PlanLink id={plan} />, at site {site}. Move that away before its network changes.
      </p>
      <div>
        <Within value={scopes.plan(plan)}>
          <MoveButton plan={plan} move={move} />
        </Within>
      </div>
    </Notice>
  );
}

const addressColumns: TableColumn<Host["addresses"][number]>[] = [
  { title: "Address", cell: ({ address }) => <code>{address}</code> },
  { title: "Interface", cell: (address) => <code>{address.interface}</code> },
  { title: "Subnet", cell: ({ subnet }) => subnet && <SubnetLink id={subnet} /> },
  { title: "Services", cell: ({ services }) => services.join(", ") },
];

function Network({ addresses, effective, agent }: Host) {
  if (!effective) {
    return (
      <Sheet>
        <Empty title="No effective file yet">The host's first good render becomes effective at once.</Empty>
      </Sheet>
    );
  }
  return (
    <>
      {agent?.drift && (
        <Panel title="What the agent finds on the host instead">
          <Diff label="Drift" diff={agent.drift} />
        </Panel>
      )}
      <Panel title="Addresses">
        <Table
          label="Addresses"
          columns={addressColumns}
          rows={addresses}
          keyOf={({ address }) => address}
          empty={<Empty title="The effective file has no addresses" />}
        />
      </Panel>
      <Panel title="Effective file" aside={<Copy text={effective.content} />}>
        <Listing label={effective.path} text={effective.content} />
      </Panel>
    </>
  );
}

const AgentTokenMutation = graphql(`
  mutation AgentToken($namespace: String!, $name: String!) { createAgentToken(namespace: $namespace, name: $name) { text } }
`);

function Details({ host, namespace, name }: { host: Host; namespace: string; name: string }) {
  const { effective, labels, agent, rollout } = host;
  const token = useChange(AgentTokenMutation);
  return (
    <Column>
      <Panel title="Details">
        <Facts
          of={{
            Namespace: namespace,
            Template: host.template,
            Updates: host.updateMode,
            Revision: effective?.number,
            Effective: effective && <Ago time={effective.effectiveAt} />,
            Hash: effective && <Digest of={effective.hash} />,
            Path: effective && <code>{effective.path}</code>,
            Labels: labels.length > 0 && <Values of={labels.map(({ key, value }) => `${key}=${value}`)} />,
          }}
        />
      </Panel>
      <Panel title="Agent">
        <Facts
          of={{
            Heard: agent?.lastSeen ? <Ago time={agent.lastSeen} /> : agent ? "not by this node" : "never",
            Confirmed: agent?.appliedHash && <Digest of={agent.appliedHash} />,
            Rollout: rollout && <RolloutLink id={rollout} />,
            Differences: !!agent?.differences.length && <Bullets of={agent.differences} />,
          }}
        />
        <Toolbar>
          <Ask
            label="Make an agent token"
            verb="Make it"
            onSubmit={async () => ({
              show: <Once what="token" text={(await token.mutateAsync({ namespace, name })).createAgentToken.text} />,
            })}
          >
            <p>With it, an agent reads this host's file and reports on it, and can do nothing else.</p>
          </Ask>
        </Toolbar>
      </Panel>
      <Panel title="NICs">
        <Rows>
          {host.nics.map(({ name, mac, primary }) => (
            <Row
              key={name}
              title={
                <>
                  <code>{name}</code> {primary && <span className="label">primary</span>}
                </>
              }
              aside={<code>{mac}</code>}
            />
          ))}
        </Rows>
      </Panel>
    </Column>
  );
}
