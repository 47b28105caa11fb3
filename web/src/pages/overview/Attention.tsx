import { Link } from "@tanstack/react-router";
import type { ReactElement } from "react";
import { count, sentence, words } from "~/text/words";
import { Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Ago } from "~/ui/Time";
import { runtimeTones } from "../control-plane/status";
import { ControllerLink } from "../controllers/ControllerLink";
import { HostLink } from "../hosts/HostLink";
import { PlanLink } from "../plans/PlanLink";
import type { Overview } from "./overview";

/** Where items come from, the most urgent first. */
const sources: ((overview: Overview) => ReactElement[])[] = [
  blockedPlans,
  debts,
  nodes,
  controllers,
  controlPlanes,
  certificates,
  failedHosts,
  planRemarks,
  approvals,
];

/** Everything that will not get better by itself. */
export function Attention({ overview }: { overview: Overview }) {
  const items = sources.flatMap((source) => source(overview));
  return (
    <Panel title="Needs a person">
      <Rows>{items.length > 0 ? items : <Row tone="good" title="Nothing right now." />}</Rows>
    </Panel>
  );
}

function blockedPlans({ plans }: Overview) {
  return plans
    .filter(({ state }) => state === "BLOCKED")
    .map((plan) => (
      <Row
        key={`blocked ${plan.id}`}
        tone="bad"
        title={
          <>
            <PlanLink {...plan} /> is blocked
          </>
        }
      >
        {sentence(plan.blocked)}
      </Row>
    ));
}

function debts({ plans }: Overview) {
  return plans.flatMap((plan) =>
    plan.debts.map(({ site, since }) => (
      <Row key={`debt ${plan.id} ${site}`} tone="warn" title={<PlanLink {...plan} />} aside={<Ago time={since} />}>
        Site {site} has not been confirmed fenced.
      </Row>
    )),
  );
}

function planRemarks({ plans }: Overview) {
  return plans.flatMap((plan) => {
    const remarks = plan.state === "INITIALIZING" ? plan.attention : plan.remarks;
    if (remarks.length === 0) return [];
    return (
      <Row key={`plan ${plan.id}`} tone={plan.drifting.length > 0 ? "bad" : "warn"} title={<PlanLink {...plan} />}>
        {remarks.map(sentence).join(" ")}
      </Row>
    );
  });
}

function nodes({ attention }: Overview) {
  return attention
    .filter(({ kind }) => kind === "Node")
    .map(({ name, text }) => (
      <Row key={text} tone="bad" title={`Node ${name}`}>
        {text}
      </Row>
    ));
}

function controllers({ controllers }: Overview) {
  return controllers
    .filter(({ state }) => state === "FAILING")
    .map(({ id, reason }) => (
      <Row
        key={`controller ${id}`}
        tone="bad"
        title={
          <>
            Controller <ControllerLink id={id} /> is failing
          </>
        }
      >
        {sentence(reason)}
      </Row>
    ));
}

function controlPlanes({ controlPlanes }: Overview) {
  return controlPlanes
    .filter(({ runtimeState, lastError }) => lastError || ["warn", "bad"].includes(runtimeTones[runtimeState]))
    .map(({ name, node, runtimeState, lastError }) => (
      <Row
        key={`plane ${node}`}
        tone="bad"
        title={
          <Link to="/control-plane" search={{ node }}>
            Control plane {name} is not running as declared
          </Link>
        }
      >
        {sentence(lastError || `its container on ${node} is ${words(runtimeState)}`)}
      </Row>
    ));
}

function certificates({ controlPlanes }: Overview) {
  return controlPlanes
    .filter(({ certificateWarning }) => certificateWarning)
    .map(({ name, node, certificateWarning }) => (
      <Row
        key={`certificate ${node}`}
        tone="warn"
        title={
          <Link to="/control-plane" search={{ node }}>
            Control plane {name} needs a new certificate
          </Link>
        }
      >
        {sentence(certificateWarning)}
      </Row>
    ));
}

function failedHosts({ failedHosts: { nodes, totalCount } }: Overview) {
  if (totalCount > nodes.length) {
    const title = (
      <Link to="/hosts" search={{ view: "failed" }}>
        {count(totalCount, "host")} have failed
      </Link>
    );
    return [
      <Row key="hosts" tone="bad" title={title}>
        The first: {nodes[0]?.message}
      </Row>,
    ];
  }
  return nodes.map(({ id, message }) => (
    <Row
      key={`host ${id}`}
      tone="bad"
      title={
        <>
          Host <HostLink id={id} /> has failed
        </>
      }
    >
      {sentence(message)}
    </Row>
  ));
}

function approvals({ approvals: { nodes, totalCount } }: Overview) {
  if (totalCount > nodes.length) {
    return [
      <Row
        key="approvals"
        tone="warn"
        title={<Link to="/approvals">{count(totalCount, "request")} wait for approval</Link>}
      >
        Changes to hosts can be <Link to="/hosts/review">reviewed in groups</Link>.
      </Row>,
    ];
  }
  return nodes.map(({ id, summary, risks, requestedAt }) => (
    <Row
      key={id}
      tone="warn"
      title={
        <Link to="/approvals/$id" params={{ id }}>
          {summary}
        </Link>
      }
      aside={<Ago time={requestedAt} />}
    >
      Waits for approval. {risks.length > 0 && `High risk: ${risks.join("; ")}.`}
    </Row>
  ));
}
