import { Progress } from "@mantine/core";
import { Link, useParams, useSearch } from "@tanstack/react-router";
import { found } from "~/api/failure";
import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { type Scope, Within } from "~/api/session";
import { count, sentence } from "~/text/words";
import { Action } from "~/ui/Action";
import { Confirm } from "~/ui/Confirm";
import { Diff, DiffSize } from "~/ui/Diff";
import { Bullets, ErrorNotice, Notice } from "~/ui/Notice";
import { Column, Columns, Page } from "~/ui/Page";
import { Pager } from "~/ui/Pager";
import { Empty, Padded, Panel, Sheet } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { statusOf } from "~/ui/Status";
import { Table } from "~/ui/Table";
import { Ago } from "~/ui/Time";
import { HostLink } from "../hosts/HostLink";

const RolloutStatus = statusOf<Schema<"RolloutState">>({
  RUNNING: "busy",
  PAUSED: "warn",
  STOPPED: "bad",
  DONE: "good",
  CANCELED: "quiet",
});

const StepStatus = statusOf<Schema<"StepState">>({
  WAITING: "quiet",
  APPLYING: "busy",
  APPLIED: "good",
  REVERTED: "bad",
  SILENT: "bad",
  LEFT: "quiet",
});

const RolloutFields = graphql(`
  fragment RolloutFields on Rollout {
    id state startedBy startedAt total
    applied: count(state: APPLIED) applying: count(state: APPLYING) reverted: count(state: REVERTED) silent: count(state: SILENT)
  }
`);

function Bar({ total, applied, applying, reverted, silent }: ResultOf<typeof RolloutFields>) {
  const parts = { good: applied, busy: applying, bad: reverted + silent };
  return (
    <>
      {applied} of {count(total, "host")} confirmed
      <Progress.Root mt={4} bg="var(--raised)" aria-hidden>
        {Object.entries(parts).map(([tone, hosts]) => (
          <Progress.Section key={tone} value={(100 * hosts) / total} color={`var(--${tone})`} withAria={false} />
        ))}
      </Progress.Root>
    </>
  );
}

const RolloutsQuery = graphql(`query Rollouts { rollouts { ...RolloutFields } }`, [RolloutFields]);

export function RolloutLink({ id }: { id: string }) {
  return (
    <Link to="/rollouts/$id" params={{ id }}>
      {id}
    </Link>
  );
}

export function RolloutsPage() {
  const { rollouts } = useLive(RolloutsQuery, {}, ["HOSTS"]);
  return (
    <Page title="Rollouts" about="Approved files on their way to hosts' agents: a canary first, and then in batches.">
      <Sheet>
        <Table
          label="Rollouts"
          columns={[
            { title: "Rollout", cell: ({ id }) => <RolloutLink id={id} /> },
            { title: "State", cell: ({ state }) => <RolloutStatus state={state} /> },
            { title: "Progress", cell: (rollout) => <Bar {...rollout} /> },
            { title: "By", cell: ({ startedBy }) => startedBy },
            { title: "Started", cell: ({ startedAt }) => <Ago time={startedAt} /> },
          ]}
          rows={rollouts}
          keyOf={({ id }) => id}
          empty={
            <Empty title="No rollouts yet">
              One begins when you approve a change to several hosts that run the agent.
            </Empty>
          }
        />
      </Sheet>
    </Page>
  );
}

const RolloutQuery = graphql(
  `
  query Rollout($id: ID!, $after: String) {
    rollout(id: $id) {
      ...RolloutFields message canary batchSize
      changes { hosts diff risks }
      steps(after: $after) { nodes { host batch state message } pageInfo { hasNextPage endCursor } }
    }
  }
`,
  [RolloutFields],
);

export function RolloutPage() {
  const { id } = useParams({ from: "/console/rollouts/$id" });
  const { after } = useSearch({ from: "/console/rollouts/$id" });
  const rollout = found(useLive(RolloutQuery, { id, after }, ["HOSTS"]).rollout);
  const { state, message, canary, batchSize, changes, steps } = rollout;
  const ofItsHosts: Scope = ({ namespaces }) =>
    steps.nodes.every(({ host }) => namespaces.some((name) => host.startsWith(`${name}/`)));
  return (
    <Page
      title={id}
      parent={<Link to="/rollouts">Rollouts</Link>}
      status={<RolloutStatus state={state} />}
      about={`Started by ${rollout.startedBy}: ${canary} of each group first, and then ${batchSize} at a time.`}
      actions={
        state !== "DONE" &&
        state !== "CANCELED" && (
          <Within value={ofItsHosts}>
            <Controls id={id} running={state === "RUNNING"} />
          </Within>
        )
      }
    >
      {message && <Notice tone="bad" title={sentence(message)} />}
      <Columns>
        <Column>
          {changes.map(({ hosts, diff, risks }) => (
            <Panel key={diff} title={`The change to ${count(hosts, "host")}`} aside={<DiffSize diff={diff} />}>
              {risks.length > 0 && (
                <Padded>
                  <Bullets of={risks.map(sentence)} />
                </Padded>
              )}
              <Diff label="Diff of the first of them" diff={diff} />
            </Panel>
          ))}
        </Column>
        <Panel title="Progress">
          <Padded>
            <Bar {...rollout} />
          </Padded>
          <Rows>
            {steps.nodes.map(({ host, batch, state, message }) => (
              <Row key={host} title={<HostLink id={host} />} aside={<StepStatus state={state} />}>
                {message || (batch > 0 && `Batch ${batch}`)}
              </Row>
            ))}
          </Rows>
          <Pager pageInfo={steps.pageInfo} />
        </Panel>
      </Columns>
    </Page>
  );
}

const PauseMutation = graphql(`mutation PauseRollout($id: ID!) { pauseRollout(id: $id) { id } }`);
const ResumeMutation = graphql(`mutation ResumeRollout($id: ID!) { resumeRollout(id: $id) { id } }`);
const CancelMutation = graphql(`mutation CancelRollout($id: ID!) { cancelRollout(id: $id) { id } }`);

function Controls({ id, running }: { id: string; running: boolean }) {
  const [pause, resume, cancel] = [useChange(PauseMutation), useChange(ResumeMutation), useChange(CancelMutation)];
  return (
    <>
      <ErrorNotice error={pause.error ?? resume.error} />
      <Action onClick={() => (running ? pause : resume).mutate({ id })}>{running ? "Pause" : "Resume"}</Action>
      <Confirm
        title={`Cancel rollout ${id}?`}
        name={id}
        verb="Cancel the rollout"
        consequences={[
          "Each host that is not running its new file gets back the one that it runs.",
          "The others keep the new one.",
        ]}
        onConfirm={() => cancel.mutateAsync({ id })}
      >
        Cancel the rollout
      </Confirm>
    </>
  );
}
