// What a drill, made just now, says of a move that someone is about to make.

import { graphql, type ResultOf } from "~/api/graphql";
import { useFresh } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Bullets, Notice } from "~/ui/Notice";
import type { Tone } from "~/ui/Status";

const VerdictsQuery = graphql(`
  query Verdicts($id: ID!) {
    drill(id: $id) { sites { site blocked warnings } abort { site blocked warnings } }
  }
`);

type Rehearsal = ResultOf<typeof VerdictsQuery>["drill"]["sites"][number];

export interface Verdict {
  /** Unknown while the drill runs, and if it has failed. */
  finishes?: boolean;
  tone: Tone;
  text: string;
  warnings: readonly string[];
}

/** Drills a plan every few seconds. It returns a function that gives a move's verdict. */
export function useVerdicts(id: string) {
  const { data, error } = useFresh(VerdictsQuery, { id }, { every: 5_000 });
  return ({ kind, site }: { kind: string; site: string }): Verdict => {
    if (error) return { tone: "warn", text: `The drill has failed: ${error.message}.`, warnings: [] };
    if (!data) return { tone: "busy", text: "A drill is finding out whether it would finish.", warnings: [] };
    const { abort, sites } = data.drill;
    return verdictOf(kind === "ABORT" ? abort : sites.find((rehearsal) => rehearsal.site === site));
  };
}

function verdictOf(rehearsal: Rehearsal | null | undefined): Verdict {
  if (!rehearsal) return { tone: "quiet", text: "No drill covers this.", warnings: [] };
  const { blocked, warnings } = rehearsal;
  if (blocked) return { finishes: false, tone: "bad", text: sentence(`It would not finish: ${blocked}`), warnings };
  return { finishes: true, tone: warnings.length > 0 ? "warn" : "good", text: "It would finish.", warnings };
}

export function VerdictNotice({ plan, move }: { plan: string; move: { kind: string; site: string } }) {
  const { tone, text, warnings } = useVerdicts(plan)(move);
  return (
    <Notice tone={tone} title={text}>
      <Bullets of={warnings.map((warning) => sentence(`Afterwards ${warning}`))} />
    </Notice>
  );
}
