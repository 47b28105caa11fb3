import type { ReactNode } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { list, sentence } from "~/text/words";
import { LinkButton } from "~/ui/LinkButton";
import { Notice } from "~/ui/Notice";
import classes from "./Blocked.module.css";
import { type Move, MoveButton } from "./MoveButton";
import { Attest, Override } from "./requests";

export const BlockedFields = graphql(`
  fragment BlockedFields on Plan {
    id blocked overridable
    reason { code lagSeconds }
    debts { site }
    sites { site bindings { id role required state attestable objection } }
  }
`);

const RequestsQuery = graphql(`
  query PlanRequests($subject: String!) {
    approvals(states: [PENDING], subject: $subject) { nodes { id summary approvers } }
  }
`);

/** Why a plan is blocked, and every way out, in one place. */
export function Blocked({ plan, moves }: { plan: ResultOf<typeof BlockedFields>; moves: readonly Move[] }) {
  const { id, blocked, overridable, reason, debts, sites } = plan;
  const requests = useLive(RequestsQuery, { subject: `AvailabilityPlan ${id}` }, ["APPROVALS"]).approvals.nodes;
  const unverified = sites
    .flatMap(({ site, bindings }) => bindings.map((binding) => ({ site, ...binding })))
    .filter(({ site, attestable }) => attestable || debts.some((debt) => debt.site === site))
    .filter(({ role, required, state }) => role === "fence" && required && !["FENCED", "ATTESTED"].includes(state));
  return (
    <section aria-label="Blocked" className={classes.blocked}>
      <Notice tone="bad" title="Blocked">
        <p className={classes.reason}>{sentence(blocked)}</p>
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
        {requests.map(({ id, summary, approvers }) => (
          <Way
            key={id}
            effect={`${sentence(summary)} It is approved by ${list(approvers)}, and waits for another person.`}
          >
            <LinkButton to="/approvals/$id" params={{ id }} variant="filled">
              Open the request
            </LinkButton>
          </Way>
        ))}
        {unverified.map(({ site, id: binding, attestable, objection }) => (
          <Way key={binding} effect={`Go on without proof, if you have seen for yourself that site ${site} is off.`}>
            <Attest plan={id} site={site} binding={binding} unless={!attestable && whyNotAttestable(objection)} />
          </Way>
        ))}
        {overridable && (
          <Way effect={`Go on, though the site that takes over lacks some writes. ${lagInWords(reason?.lagSeconds)}`}>
            <Override plan={id} />
          </Way>
        )}
        {moves
          .filter(({ refusal }) => !refusal)
          .map((move) => (
            <Way key={move.kind + move.site} effect={sentence(move.effect)}>
              <MoveButton plan={id} move={move} />
            </Way>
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

function lagInWords(seconds: number | null | undefined) {
  return typeof seconds === "number" ? `Its lag is about ${Math.ceil(seconds)} s.` : "Its lag is not known.";
}

function Way({ effect, children }: { effect: string; children: ReactNode }) {
  return (
    <li>
      <div>{children}</div>
      <p>{effect}</p>
    </li>
  );
}
