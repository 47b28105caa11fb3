import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { Suspense } from "react";
import { found } from "~/api/failure";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Edit } from "~/ui/kinds";
import { Notice } from "~/ui/Notice";
import { Delete, Manifest } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Panel, Sheet } from "~/ui/Panel";
import { Tabs } from "~/ui/Tabs";
import { Ago } from "~/ui/Time";
import { Automation, AutomationFields, Dependencies } from "./Automation";
import { Blocked, BlockedFields } from "./Blocked";
import { Diagram, DiagramFields } from "./Diagram";
import { Drill, DrillFields } from "./Drill";
import { type Move, MoveButton, MoveFields } from "./MoveButton";
import { Operation, OperationFields } from "./Operation";
import { PlanStanding, StandingFields } from "./PlanStanding";
import { Retire } from "./requests";
import { Servers } from "./Servers";

export const planViews = { sites: "Sites", history: "History", configuration: "Configuration" };

const PlanQuery = graphql(
  `
  query Plan($id: ID!) {
    plan(id: $id) {
      id displayName protects state owner epoch blocked remarks yaml hasPostgreSQL
      moves { ...MoveFields }
      operation { ...OperationFields }
      drill { ...DrillFields }
      ...DiagramFields ...BlockedFields ...AutomationFields ...StandingFields
    }
    plans { id owner ...StandingFields }
  }
`,
  [AutomationFields, BlockedFields, DiagramFields, DrillFields, MoveFields, OperationFields, StandingFields],
);

type Plan = NonNullable<ResultOf<typeof PlanQuery>["plan"]>;

export function PlanPage() {
  const { id } = useParams({ from: "/console/plans/$id" });
  const { view = "sites" } = useSearch({ from: "/console/plans/$id" });
  const answer = useLive(PlanQuery, { id }, ["PLANS"]);
  const plan = found(answer.plan);
  const abort = plan.state !== "BLOCKED" && plan.moves.find(({ kind, refusal }) => kind === "ABORT" && !refusal);
  return (
    <Page
      title={plan.displayName}
      parent={<Link to="/plans">Plans</Link>}
      status={<PlanStanding {...plan} />}
      about={plan.protects && `Protects ${plan.protects}.`}
      actions={
        abort ? (
          <MoveButton plan={id} move={abort} />
        ) : (
          <>
            <Edit kind="AvailabilityPlan" name={id} />
            {view === "configuration" && <DeletePlan id={id} />}
          </>
        )
      }
    >
      <Remarks {...plan} />
      <Tabs label="Views of the plan" param="view" choices={planViews} chosen={view} />
      {view === "sites" && <Sites plan={plan} plans={answer.plans} />}
      {view === "history" && <History id={id} />}
      {view === "configuration" && <Manifest title="Configuration" text={plan.yaml} />}
    </Page>
  );
}

function Remarks(plan: Plan) {
  const { id, state, owner, moves, remarks, debts } = plan;
  return (
    <>
      {state === "BLOCKED" && <Blocked plan={plan} moves={moves} />}
      {state === "INITIALIZING" && (
        <Notice tone="warn" title="This plan has no owner, and only observes">
          Adopt the site that is active now. Every other site must first be verified fenced or standby.
        </Notice>
      )}
      {remarks.map((text) => (
        <Notice key={text} tone="warn" title={sentence(text)} />
      ))}
      {debts.map(({ site, since }) => (
        <Notice key={site} tone="warn" title={`Site ${site} has not been confirmed fenced`}>
          <p>
            This debt arose <Ago time={since} />. Holdfast keeps trying until the fence verifies.
          </p>
          {site !== owner && (
            <div>
              <Retire plan={id} site={site} />
            </div>
          )}
        </Notice>
      ))}
    </>
  );
}

/** Whether a person would look for a move at its site. If so, it is shown even when refused, with the reason. */
function isLookedFor({ kind, site: name, refusal }: Move, { owner, sites }: Plan): boolean {
  if (!owner) return kind === "ADOPT" || !refusal;
  if (name === owner || kind === "ADOPT") return !refusal;
  const site = sites.find(({ site }) => site === name);
  const unready = site?.bindings.some(({ role, state }) => role === "readiness" && state !== "READY");
  const soundStandby = site?.state === "STANDBY" && !site.notFollowing && !unready;
  return kind !== "STANDBY" || !soundStandby;
}

function Sites({ plan, plans }: { plan: Plan; plans: ResultOf<typeof PlanQuery>["plans"] }) {
  const { id, owner, epoch, moves, operation, drill } = plan;
  const offered = moves.filter((move) => isLookedFor(move, plan));
  const actions = ({ site }: { site: string }) =>
    offered.filter((move) => move.site === site).map((move) => <MoveButton key={move.kind} plan={id} move={move} />);
  return (
    <Columns>
      <Column>
        <Panel title="Sites" aside={owner && `Owned by site ${owner}, epoch ${epoch}`}>
          <Diagram plan={plan} actions={actions} />
        </Panel>
        {plan.hasPostgreSQL && (
          <Suspense>
            <Servers plan={id} />
          </Suspense>
        )}
        {drill && owner && <Drill plan={id} drill={drill} />}
      </Column>
      <Column>
        {operation ? <Operation operation={operation} /> : <NoOperations />}
        <Dependencies dependsOn={plan.dependsOn} plans={plans} />
        <Automation {...plan} />
      </Column>
    </Columns>
  );
}

const HistoryQuery = graphql(
  `
  query PlanHistory($id: ID!) {
    plan(id: $id) { operations(first: 50) { ...OperationFields } }
  }
`,
  [OperationFields],
);

function History({ id }: { id: string }) {
  const { operations } = found(useLive(HistoryQuery, { id }, ["PLANS"]).plan);
  if (operations.length === 0) return <NoOperations />;
  return operations.map((operation) => <Operation key={operation.id} operation={operation} />);
}

function NoOperations() {
  return (
    <Sheet>
      <Empty title="No operations yet" />
    </Sheet>
  );
}

function DeletePlan({ id }: { id: string }) {
  const navigate = useNavigate();
  return (
    <Delete
      kind="Plan"
      name={id}
      consequences={[
        "Holdfast stops watching this plan's sites, and can no longer fail it over.",
        "Each site stays as it is, fenced or not.",
      ]}
      onDeleted={() => navigate({ to: "/plans" })}
    />
  );
}
