import type { ReactNode } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { list, sentence } from "~/text/words";
import { LinkButton } from "~/ui/LinkButton";
import { Notice } from "~/ui/Notice";
import { Prose } from "~/ui/Prose";
import { Mark } from "~/ui/Status";
import classes from "./Blocked.module.css";
import { type Move, MoveButton } from "./MoveButton";
import { Attest, lagInWords, Override, restsOnJudgement } from "./requests";
import { useVerdicts, type Verdict } from "./verdicts";

export const BlockedFields = graphql(`
  fragment BlockedFields on Plan {
    id blocked overridable
    reason { code lagSeconds }
    debts { site since }
    sites { site bindings { id role required state attestable objection } }
  }
`);

const RequestsQuery = graphql(`
  query PlanRequests($subject: String!) {
    approvals(states: [PENDING], subject: $subject) { nodes { id kind summary approvers } }
  }
`);

interface Way {
  key: string;
  button: ReactNode;
  effect: string;
  verdict?: Verdict;
}

/** Why a plan is blocked, and every way out, the safest first. */
export function Blocked({ plan, moves }: { plan: ResultOf<typeof BlockedFields>; moves: readonly Move[] }) {
  const { id, blocked, overridable, reason, debts, sites } = plan;
  const requests = useLive(RequestsQuery, { subject: `AvailabilityPlan ${id}` }, ["APPROVALS"]).approvals.nodes;
  const unverified = sites
    .flatMap(({ site, bindings }) => bindings.map((binding) => ({ site, ...binding })))
    .filter(({ site, attestable }) => attestable || debts.some((debt) => debt.site === site))
    .filter(({ role, required, state }) => role === "fence" && required && !["FENCED", "ATTESTED"].includes(state));
  const verdictOf = useVerdicts(id);

  const waiting = requests
    .filter(({ kind }) => restsOnJudgement(kind))
    .map(({ id, summary, approvers }) => ({
      key: id,
      effect: `${sentence(summary)} It is approved by ${list(approvers)}, and waits for another person.`,
      button: (
        <LinkButton to="/approvals/$id" params={{ id }} variant="filled">
          Open the request
        </LinkButton>
      ),
    }));
  const attestations = unverified.map(({ site, id: binding, attestable, objection }) => ({
    key: binding,
    effect: `Go on without proof, if you have seen for yourself that site ${site} is off.`,
    button: <Attest plan={id} site={site} binding={binding} unless={!attestable && whyNotAttestable(objection)} />,
  }));
  const override = {
    key: "override",
    effect: `Go on, though the site that takes over lacks some writes. ${lagInWords(reason?.lagSeconds)}`,
    button: <Override plan={id} lagSeconds={reason?.lagSeconds} />,
  };
  // Of two moves that would finish, an abort stops less.
  const possible = moves
    .filter(({ refusal }) => !refusal)
    .toSorted((a, b) => Number(b.kind === "ABORT") - Number(a.kind === "ABORT"))
    .map((move) => ({
      key: `${move.kind} ${move.site}`,
      effect: sentence(move.effect),
      button: <MoveButton plan={id} move={move} />,
      verdict: verdictOf(move),
    }));
  const ways: Way[] = [
    ...waiting,
    ...possible.filter(({ verdict }) => verdict.finishes),
    ...attestations,
    ...(overridable ? [override] : []),
    ...possible.filter(({ verdict }) => !verdict.finishes),
  ];
  return (
    <section aria-label="Blocked" className={classes.blocked}>
      <Notice tone="bad" title="Blocked">
        <p className={classes.reason}>
          <Prose>{sentence(blocked)}</Prose>
        </p>
        {reason && (
          <p className="soft">
            The runbook lists this as <code>{reason.code}</code>.
          </p>
        )}
      </Notice>
      <ul aria-label="Ways out">
        <li>
          <strong>Repair the cause</strong>
          <p>Holdfast keeps trying, and goes on by itself as soon as that is safe.</p>
        </li>
        {ways.map(({ key, button, effect, verdict }) => (
          <li key={key}>
            <div>{button}</div>
            <p>
              {verdict && (
                <strong>
                  <Mark tone={verdict.tone} /> <Prose>{verdict.text}</Prose>{" "}
                </strong>
              )}
              <Prose>{effect}</Prose>
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}

function whyNotAttestable(objection: string) {
  return objection
    ? sentence(objection)
    : "The plan allows no attestation, or this fence has not failed for long enough.";
}
