// The steps that rest on an operator's judgement, and may take a second person's approval.

import { Checkbox, NumberInput, TextInput } from "@mantine/core";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Confirm } from "~/ui/Confirm";

const AttestMutation = graphql(`
  mutation Attest($id: ID!, $binding: String!, $reason: String!) { attestFence(id: $id, binding: $binding, reason: $reason) { id } }
`);

const OverrideMutation = graphql(`
  mutation Override($id: ID!, $lag: Float, $unknown: Boolean!, $reason: String!) {
    overrideReadiness(id: $id, maxLagSeconds: $lag, acceptUnknownLag: $unknown, reason: $reason) { id }
  }
`);

const RetireMutation = graphql(`
  mutation Retire($id: ID!, $site: String!, $reason: String!) { retireSite(id: $id, site: $site, reason: $reason) { id } }
`);

/** Whether a kind of approval request is one of these. */
export function restsOnJudgement(kind: string): boolean {
  return ["attestation", "override", "retirement"].includes(kind);
}

export function attestationRisks(site: string, binding: string): string[] {
  return [
    `Holdfast relies on you that the target of ${binding} is off, and promotes another site with no proof.`,
    `If site ${site} still runs, two sites are active, with only the shield between them.`,
    "The site goes on owing a fence.",
  ];
}

export const overrideRisks = [
  "The failover goes on, and the writes that the new owner never received are lost to the service.",
];

export function retirementRisks(site: string): string[] {
  return [
    `Holdfast stops trying to fence site ${site}, and takes it to be gone for good.`,
    "If it ever starts again, two sites may be active.",
  ];
}

export function lagInWords(seconds: number | null | undefined): string {
  return typeof seconds === "number" ? `Its measured lag is ${Math.ceil(seconds)} s.` : "Its lag is not known.";
}

export function Attest({
  plan,
  site,
  binding,
  unless,
}: {
  plan: string;
  site: string;
  binding: string;
  unless: string | false;
}) {
  const attest = useChange(AttestMutation);
  return (
    <Confirm
      title={`${plan}: is site ${site} off?`}
      name={plan}
      verb="Attest"
      unless={unless}
      consequences={attestationRisks(site, binding)}
      fields={<TextInput name="reason" label="How do you know?" required data-autofocus />}
      onConfirm={({ text }) => attest.mutateAsync({ id: plan, binding, reason: text("reason") })}
    >
      Attest that {binding} is off
    </Confirm>
  );
}

export function Override({ plan, lagSeconds }: { plan: string; lagSeconds: number | null | undefined }) {
  const override = useChange(OverrideMutation);
  return (
    <Confirm
      title={`${plan}: accept a loss of data?`}
      name={plan}
      verb="Accept the loss"
      consequences={overrideRisks}
      fields={
        <>
          <NumberInput
            name="lag"
            label="The seconds of writes that may be lost"
            description={lagInWords(lagSeconds)}
            min={0}
            hideControls
            data-autofocus
          />
          <Checkbox name="unknown" label="Or accept a loss of unknown size" />
          <TextInput name="reason" label="Reason" required />
        </>
      }
      onConfirm={({ text, number, ticked }) =>
        override.mutateAsync({
          id: plan,
          lag: text("lag") ? number("lag") : null,
          unknown: ticked("unknown"),
          reason: text("reason"),
        })
      }
    >
      Accept a loss of data
    </Confirm>
  );
}

export function Retire({ plan, site }: { plan: string; site: string }) {
  const retire = useChange(RetireMutation);
  return (
    <Confirm
      title={`${plan}: write site ${site} off?`}
      name={site}
      verb="Retire"
      consequences={retirementRisks(site)}
      fields={<TextInput name="reason" label="Reason" />}
      onConfirm={({ text }) => retire.mutateAsync({ id: plan, site, reason: text("reason") })}
    >
      Retire site {site}
    </Confirm>
  );
}
