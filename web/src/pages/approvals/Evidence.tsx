import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Facts } from "~/ui/Facts";
import { Bullets, Notice } from "~/ui/Notice";
import { Padded } from "~/ui/Panel";
import { Diagram, DiagramFields } from "../plans/Diagram";
import { PlanLink } from "../plans/PlanLink";
import { PlanStanding, StandingFields } from "../plans/PlanStanding";
import { attestationRisks, lagInWords, overrideRisks, retirementRisks } from "../plans/requests";

const EvidenceQuery = graphql(
  `
  query Evidence($id: ID!) {
    plan(id: $id) {
      id displayName blocked
      reason { lagSeconds }
      sites { site bindings { id objection } }
      ...DiagramFields ...StandingFields
    }
  }
`,
  [DiagramFields, StandingFields],
);

/** How a plan stands at this moment, for whoever is asked to take a person's word in the place of proof. */
export function Evidence({ kind, subject }: { kind: string; subject: string }) {
  const [, id = "", target = ""] = subject.split(" "); // the plan's kind and id, and then a fence or a site
  const { plan } = useLive(EvidenceQuery, { id }, ["PLANS"]);
  if (!plan) return <Notice tone="quiet" title={`Plan ${id} no longer exists`} />;
  const bindings = plan.sites.flatMap(({ site, bindings }) => bindings.map((binding) => ({ site, ...binding })));
  const fence = kind === "attestation" ? bindings.find((binding) => binding.id === target) : undefined;
  const risks = fence
    ? attestationRisks(fence.site, target)
    : kind === "override"
      ? overrideRisks
      : retirementRisks(target);
  return (
    <>
      <Facts
        of={{
          Plan: (
            <>
              <PlanLink {...plan} /> <PlanStanding {...plan} />
            </>
          ),
          Blocked: plan.blocked && sentence(plan.blocked),
          "The new owner": kind === "override" && lagInWords(plan.reason?.lagSeconds),
        }}
      />
      <Diagram plan={plan} actions={() => null} />
      <Padded>
        {fence?.objection && <Notice tone="bad" title={sentence(`This speaks against it: ${fence.objection}`)} />}
        <Notice tone="warn" title="What you would take on">
          <Bullets of={risks} />
        </Notice>
      </Padded>
    </>
  );
}
