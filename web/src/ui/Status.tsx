import type { ReactNode } from "react";
import { words } from "~/text/words";
import classes from "./Status.module.css";

/** good: as it should be. busy: on its way. warn: wants a look. bad: broken or blocked. quiet: none of these. */
export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

/** A state, in words. Each tone also has a shape of its own, so that none rests on colour. */
export function Status({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <span className={classes.status} data-tone={tone}>
      <Mark tone={tone} />
      {children}
    </span>
  );
}

export function Mark({ tone }: { tone: Tone }) {
  return <span className={classes.mark} data-tone={tone} aria-hidden />;
}

/** Makes the Status of an enum. A new value in the schema fails the type check until it has a tone. */
export function statusOf<State extends string>(tones: Record<State, Tone>) {
  return ({ state }: { state: State }) => <Status tone={tones[state]}>{words(state)}</Status>;
}
