import { Group, NativeSelect, NumberInput, TextInput } from "@mantine/core";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { words } from "~/text/words";
import { Action } from "~/ui/Action";
import { Ask } from "~/ui/Ask";
import { Facts } from "~/ui/Facts";
import { Once } from "~/ui/Listing";
import { ErrorNotice } from "~/ui/Notice";
import { Panel, Toolbar } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Exact } from "~/ui/Time";
import { PlanLink } from "./PlanLink";
import { PlanStanding, type StandingFields } from "./PlanStanding";

export const AutomationFields = graphql(`
  fragment AutomationFields on Plan {
    id synchronous
    sites { site }
    pause { until by }
    breaker { tripped recent coolingDown }
    dependsOn { id state sameSite follow }
  }
`);

type Plan = ResultOf<typeof AutomationFields>;

const PauseMutation = graphql(`
  mutation Pause($id: ID!, $seconds: Int!, $reason: String!) { pausePlan(id: $id, seconds: $seconds, reason: $reason) { id } }
`);
const ResumeMutation = graphql(`mutation Resume($id: ID!) { resumePlan(id: $id) { id } }`);
const RearmMutation = graphql(`mutation Rearm($id: ID!) { rearmPlan(id: $id) { id } }`);
const LeaseMutation = graphql(
  `mutation LeaseToken($id: ID!, $site: String!) { createLeaseToken(id: $id, site: $site) { text } }`,
);

/** What a plan may do unasked. */
export function Automation({ id, pause, breaker, synchronous, sites }: Plan) {
  const [start, resume, rearm, lease] = [
    useChange(PauseMutation),
    useChange(ResumeMutation),
    useChange(RearmMutation),
    useChange(LeaseMutation),
  ];
  return (
    <Panel title="Automation">
      <Facts
        of={{
          Triggers: pause ? (
            <>
              paused by {pause.by} until <Exact time={pause.until} />
            </>
          ) : (
            "not paused"
          ),
          Breaker: breaker.tripped ? "tripped" : `closed, with ${breaker.recent} in its window`,
          Cooldown: breaker.coolingDown && "running",
          "Every write is at": synchronous.join(", "),
        }}
      />
      <ErrorNotice error={resume.error ?? rearm.error} />
      <Toolbar>
        <Group gap={8}>
          {pause ? (
            <Action onClick={() => resume.mutate({ id })}>Resume</Action>
          ) : (
            <Ask
              label="Pause"
              title={`Pause ${id}`}
              verb="Pause"
              onSubmit={({ text, number }) =>
                start.mutateAsync({ id, seconds: Math.round(60 * number("minutes")), reason: text("reason") })
              }
            >
              <NumberInput
                name="minutes"
                label="Minutes"
                description="Meanwhile nothing fails over, recovers or is fenced for drift."
                defaultValue={60}
                min={1}
                hideControls
                data-autofocus
              />
              <TextInput name="reason" label="Reason" />
            </Ask>
          )}
          <Action unless={!breaker.tripped && "The breaker has not tripped."} onClick={() => rearm.mutate({ id })}>
            Rearm
          </Action>
          <Ask
            label="Make a lease token"
            verb="Make it"
            onSubmit={async ({ text }) => ({
              show: (
                <Once what="token" text={(await lease.mutateAsync({ id, site: text("site") })).createLeaseToken.text} />
              ),
            })}
          >
            <NativeSelect name="site" label="For site" data={sites.map(({ site }) => site)} />
          </Ask>
        </Group>
      </Toolbar>
    </Panel>
  );
}

export function Dependencies({
  dependsOn,
  plans,
}: Pick<Plan, "dependsOn"> & {
  plans: readonly ({ id: string; owner: string } & ResultOf<typeof StandingFields>)[];
}) {
  if (dependsOn.length === 0) return null;
  return (
    <Panel title="Depends on">
      <Rows>
        {dependsOn.map(({ id, state, sameSite, follow }) => {
          const now = plans.find((plan) => plan.id === id);
          return (
            <Row key={id} title={<PlanLink id={id} />} aside={now && <PlanStanding {...now} />}>
              It must be {words(state)}
              {sameSite && " at the same site"}
              {follow && ", and this one follows it"}. {now?.owner && `Site ${now.owner} owns it.`}
            </Row>
          );
        })}
      </Rows>
    </Panel>
  );
}
