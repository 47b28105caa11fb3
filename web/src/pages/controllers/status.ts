import type { Schema } from "~/api/graphql";
import { statusOf, type Tone } from "~/ui/Status";

/** The results of a check, the worst first. */
export const resultTones: Record<string, Tone> = { failed: "bad", warned: "warn", passed: "good" };

export function worstFirst(a: { result: string }, b: { result: string }): number {
  const order = Object.keys(resultTones);
  return order.indexOf(a.result) - order.indexOf(b.result);
}

export const ControllerStatus = statusOf<Schema<"ControllerState">>({
  READY: "good",
  FAILING: "bad",
  DISABLED: "quiet",
});
