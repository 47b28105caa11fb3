import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { duration } from "~/text/time";
import { list, sentence, words } from "~/text/words";
import { Facts } from "~/ui/Facts";
import { Bullets } from "~/ui/Notice";
import { Padded, Panel } from "~/ui/Panel";
import { Prose } from "~/ui/Prose";
import { Mark } from "~/ui/Status";
import { Ago, Clock } from "~/ui/Time";
import classes from "./Operation.module.css";
import { OperationStatus, operationTones } from "./status";
import { TimeSpent } from "./TimeSpent";

export const OperationFields = graphql(`
  fragment OperationFields on Operation {
    id number kind site state reason startedBy startedAt endedAt
    timeline { time text trouble }
    report {
      cause detectionSeconds recoverySeconds
      evidence { site binding state detail node }
      approvals { summary by }
      dataLag { seconds unknown }
    }
  }
`);

const titles: Record<Schema<"OperationKind">, string> = {
  ADOPT: "Adoption of",
  FAILOVER: "Failover to",
  SWITCHOVER: "Switchover to",
  STANDBY: "Return to standby of",
  REBUILD: "Rebuild of",
  RESTART: "Restart, beginning at",
  FENCE: "Fencing of",
  ABORT: "Abort, back to",
};

export function describeOperation({ kind, site }: { kind: Schema<"OperationKind">; site: string }): string {
  return `${titles[kind]} site ${site}`;
}

/** One operation, step by step. A screen reader says each step as it comes. */
export function Operation({ operation }: { operation: ResultOf<typeof OperationFields> }) {
  const { state, reason, startedBy, startedAt, endedAt, timeline } = operation;
  const sinceStart = (time: string) => duration(Date.parse(time) - Date.parse(startedAt));
  // A step that went well stays so, whatever has become of the operation.
  const lastTone = state === "RUNNING" || state === "DONE" ? operationTones[state] : "quiet";
  const toneOf = (trouble: boolean, last: boolean) => (trouble ? "bad" : last ? lastTone : "quiet");
  return (
    <Panel title={`${operation.number}. ${describeOperation(operation)}`} aside={<OperationStatus state={state} />}>
      <Padded>
        <p className={classes.summary}>
          Started by {startedBy} <Ago time={startedAt} />.{endedAt && ` It took ${sinceStart(endedAt)}.`}
        </p>
        {endedAt && reason && (
          <p>
            <Prose>{sentence(reason)}</Prose>
          </p>
        )}
        <ol className={classes.timeline} aria-label="Timeline" aria-live="polite">
          {timeline.map(({ time, text, trouble }, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: steps can share an instant and a text, and are only ever appended
            <li key={index}>
              <Mark tone={toneOf(trouble, index === timeline.length - 1)} />
              <span>
                <Prose>{sentence(text)}</Prose>
              </span>
              <Clock time={time} />
            </li>
          ))}
        </ol>
      </Padded>
      {endedAt && <TimeSpent {...{ startedAt, timeline }} detectionSeconds={operation.report.detectionSeconds} />}
      <Report {...operation.report} />
    </Panel>
  );
}

function Report(report: ResultOf<typeof OperationFields>["report"]) {
  const { cause, detectionSeconds, recoverySeconds, evidence, approvals, dataLag } = report;
  const proofs = evidence.map(
    ({ site, binding, state, detail, node }) =>
      `${binding || `Site ${site}`} was ${words(state)}${node && `, as node ${node} saw it`}${detail && `: ${detail}`}`,
  );
  const lag = dataLag?.seconds ? `at most ${duration(dataLag.seconds * 1000)} of writes` : "none";
  return (
    <Facts
      of={{
        Cause: cause && sentence(cause),
        "Time to recover": recoverySeconds !== null && duration((detectionSeconds + recoverySeconds) * 1000),
        "Data lost": dataLag && (dataLag.unknown ? "not known" : lag),
        Evidence: proofs.length > 0 && <Bullets of={proofs} />,
        Approved: approvals.length > 0 && (
          <Bullets of={approvals.map(({ summary, by }) => `${summary}, by ${list(by)}`)} />
        ),
      }}
    />
  );
}
