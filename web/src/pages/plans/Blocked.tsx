import type { ReactNode } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { list, sentence } from "~/text/words";
import { LinkButton } from "~/ui/LinkButton";
import { Notice } from "~/ui/Notice";
import classes from "./Blocked.module.css";
import { type Move, MoveButton } from "./MoveButton";
import { Attest, Override } from "./words";

export const BlockedFields = graphql(`
  fragment BlockedFields on Plan {
    id blocked overridable
    debts { site }
    sites { site bindings { id role required state attestable } }
  }
`);

const RequestsQuery = graphql(`
  query PlanRequests($subject: String!) {
    approvals(states: [PENDING], subject: $subject) { nodes { id summary approvers } }
  }
`);

/** Why a plan is blocked, and every way out, in one place. */
export function Blocked({ plan, moves }: { plan: ResultOf<typeof BlockedFields>; moves: readonly Move[] }) {
  const { id, blocked, overridable, debts, sites } = plan;
  const requests = useLive(RequestsQuery, { subject: `AvailabilityPlan ${id}` }, ["APPROVALS"]).approvals.nodes;
  const unverified = sites
    .filter(({ site }) => debts.some((debt) => debt.site === site))
    .flatMap(({ site, bindings }) => bindings.map((binding) => ({ site, ...binding })))
    .filter(({ role, required, state }) => role === "fence" && required && !["FENCED", "ATTESTED"].includes(state));
  return (
    <section aria-label="Blocked" className={classes.blocked}>
      <Notice tone="bad" title="Blocked">
        <p className={classes.reason}>{sentence(blocked)}</p>
      </Notice>
      <ul aria-label="Ways out">
        <li>
          <strong>Repair the cause</strong>
          <p>Holdfast keeps trying, and goes on by itself as soon as that is safe.</p>
        </li>
        {requests.map(({ id, summary, approvers }) => (
          <Way
            key={id}
            effect={`${sentence(summary)} It has the word of ${list(approvers)}, and waits for another person's.`}
          >
            <LinkButton to="/approvals/$id" params={{ id }} variant="filled">
              Open the request
            </LinkButton>
          </Way>
        ))}
        {unverified.map(({ site, id: binding, attestable }) => (
          <Way key={binding} effect={`Go on without proof, if you have seen for yourself that site ${site} is off.`}>
            <Attest
              plan={id}
              site={site}
              binding={binding}
              unless={!attestable && "The plan allows no attestation, or this fence has not failed for long enough."}
            />
          </Way>
        ))}
        {overridable && (
          <Way effect="Go on, though the site that takes over lacks some writes.">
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

function Way({ effect, children }: { effect: string; children: ReactNode }) {
  return (
    <li>
      <div>{children}</div>
      <p>{effect}</p>
    </li>
  );
}
