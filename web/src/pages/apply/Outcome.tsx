import { Button } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import { Fragment, Suspense, useState } from "react";
import { type Problem, problemsOf } from "~/api/failure";
import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { count, fullName, list, sentence, words } from "~/text/words";
import { Diff } from "~/ui/Diff";
import { Bullets, Notice } from "~/ui/Notice";
import { Padded, Panel } from "~/ui/Panel";
import { Prose } from "~/ui/Prose";
import { Row, Rows } from "~/ui/Rows";
import { statusOf, type Tone } from "~/ui/Status";

export const OutcomeFields = graphql(`
  fragment OutcomeFields on ApplyResult {
    dryRun approval forecast
    changes { kind namespace name node action diff notes needsTwo }
    warnings { line object path message }
  }
`);

type Result = ResultOf<typeof OutcomeFields>;
type Change = Result["changes"][number];

/** One file can hold ten thousand hosts. A list shows this many of anything, until it is asked for more. */
const mostShown = 100;

const ChangeStatus = statusOf<Schema<"ChangeAction">>({
  CREATED: "good",
  UPDATED: "good",
  UNCHANGED: "quiet",
  DELETED: "bad",
});

const nameOf = (object: { kind: string; namespace: string; name: string }) => `${object.kind} ${fullName(object)}`;

const notesOn = ({ notes, needsTwo }: Change) => (needsTwo ? [`It takes two people, as ${needsTwo}`, ...notes] : notes);

/** What an apply did, or in a preview would do. */
export function Outcome({ result, onLine }: { result: Result; onLine?: (line: number) => void }) {
  const { dryRun, approval, changes, warnings, forecast } = result;
  const [shown, setShown] = useState(mostShown);
  const deletionsFirst = (change: Change) => (change.action === "DELETED" ? 0 : 1);
  const notable = changes
    .filter(({ action, notes }) => action !== "UNCHANGED" || notes.length > 0)
    .sort((a, b) => deletionsFirst(a) - deletionsFirst(b));
  return (
    <>
      {approval ? (
        <Notice tone="warn" title="Nothing is stored until another person approves">
          <Link to="/approvals/$id" params={{ id: approval }}>
            Open the request
          </Link>
        </Notice>
      ) : (
        <Notice tone={dryRun ? "quiet" : "good"} title={dryRun ? "Preview: nothing is stored yet" : "Applied"}>
          {tally(changes)}
        </Notice>
      )}
      {forecast.length > 0 && <Forecast lines={forecast} />}
      {warnings.length > 0 && <Problems title="Warnings" tone="warn" problems={warnings} onLine={onLine} />}
      {!dryRun && !approval && (
        <Suspense>
          <Progress changes={changes} />
        </Suspense>
      )}
      {notable.slice(0, shown).map((change) => (
        <Panel
          key={`${change.action} ${nameOf(change)}`}
          title={nameOf(change)}
          aside={<ChangeStatus state={change.action} />}
        >
          {notesOn(change).length > 0 && (
            <Padded>
              <Bullets of={notesOn(change).map(sentence)} />
            </Padded>
          )}
          {change.diff && <Diff label="Diff" diff={change.diff} />}
        </Panel>
      ))}
      {notable.length > shown && (
        <div>
          <Button onClick={() => setShown(shown + 10 * mostShown)}>
            Show more of the {count(notable.length - shown, "other change")}
          </Button>
        </div>
      )}
    </>
  );
}

/** What the changes together would do to hosts. It is never cut short. */
function Forecast({ lines }: { lines: readonly string[] }) {
  return (
    <Panel title="What would follow">
      {lines.map((line) => {
        const [title = "", ...diff] = line.split("\n");
        return (
          <Fragment key={line}>
            <Padded>
              <p>
                <Prose>{title}</Prose>
              </p>
            </Padded>
            {diff.length > 0 && <Diff label="Diff of the netplan file" diff={diff.join("\n")} />}
          </Fragment>
        );
      })}
    </Panel>
  );
}

function tally(changes: readonly Change[]): string {
  if (changes.length === 0) return "No object is concerned.";
  const actions = [...new Set(changes.map(({ action }) => action))];
  const totals = actions.map((action) => {
    return `${count(changes.filter((change) => change.action === action).length, "object")} ${words(action)}`;
  });
  return `${list(totals)}.`;
}

/** Why the node did not take the text. */
export function Refusal({ error, onLine }: { error: Error; onLine?: (line: number) => void }) {
  const problems = problemsOf(error);
  return (
    <>
      <Notice tone="bad" title={sentence(error.message)} />
      {problems.length > 0 && <Problems title="Problems" tone="bad" problems={problems} onLine={onLine} />}
    </>
  );
}

interface ProblemsProps {
  title: string;
  tone: Tone;
  problems: readonly Problem[];
  onLine?: (line: number) => void;
}

function Problems({ title, tone, problems, onLine }: ProblemsProps) {
  return (
    <Panel title={title}>
      <Rows>
        {problems.map(({ line, object, path, message }) => (
          <Row
            key={[line, object, path, message].join()}
            tone={tone}
            title={sentence(message)}
            aside={
              !!line &&
              (onLine ? (
                <Button h={26} px={8} onClick={() => onLine(line)}>
                  Line {line}
                </Button>
              ) : (
                `Line ${line}`
              ))
            }
          >
            {object} {path && <code>{path}</code>}
          </Row>
        ))}
      </Rows>
    </Panel>
  );
}

const ProgressQuery = graphql(`
  query Progress($objects: [ObjectInput!]!) {
    progress(objects: $objects) { kind namespace name phase message }
  }
`);

const ProgressStatus = statusOf<Schema<"ProgressPhase">>({
  RECONCILING: "busy",
  READY: "good",
  AWAITING_APPROVAL: "warn",
  FAILED: "bad",
});

function Progress({ changes }: { changes: readonly Change[] }) {
  const objects = changes
    .filter(({ action }) => action !== "DELETED")
    .map(({ kind, namespace, name, node }) => ({ kind, namespace, name, node }));
  const { progress } = useLive(ProgressQuery, { objects }, ["HOSTS", "CONTROL_PLANES", "PLANS"]);
  const failedFirst = (object: { phase: string }) => (object.phase === "FAILED" ? 0 : 1);
  const unsettled = progress.filter(({ phase }) => phase !== "READY").sort((a, b) => failedFirst(a) - failedFirst(b));
  return (
    <Panel
      title="Progress"
      aside={progress.length > 0 && `${progress.length - unsettled.length} of ${progress.length} ready`}
    >
      <Rows>
        {unsettled.length === 0 && <Row tone="good" title="Everything is in place." />}
        {unsettled.slice(0, mostShown).map((object) => (
          <Row key={nameOf(object)} title={nameOf(object)} aside={<ProgressStatus state={object.phase} />}>
            {object.message}
          </Row>
        ))}
      </Rows>
    </Panel>
  );
}
