import type { Schema } from "~/api/graphql";
import { statusOf, type Tone } from "~/ui/Status";

export const PlanStatus = statusOf<Schema<"PlanState">>({
  INITIALIZING: "warn",
  ACTIVE: "good",
  SWITCHING_OVER: "busy",
  FAILING_OVER: "busy",
  SELF_FENCED: "bad",
  BLOCKED: "bad",
});

export const SiteStatus = statusOf<Schema<"SiteState">>({
  OWNER: "good",
  STANDBY: "quiet",
  FENCING: "busy",
  FENCED: "quiet",
  UNPROVEN: "warn",
});

export const operationTones: Record<Schema<"OperationState">, Tone> = {
  RUNNING: "busy",
  BLOCKED: "bad",
  DONE: "good",
  FAILED: "bad",
  SUPERSEDED: "quiet",
};

export const OperationStatus = statusOf(operationTones);

/** A binding's states depend on its role, so the schema has them as text. Those not listed are quiet. */
const bindingTones: Record<string, Tone> = {
  ACTIVE: "good",
  READY: "good",
  POINTED: "good",
  HEALTHY: "good",
  ARMED: "good",
  RAISED: "good",
  FENCING: "busy",
  ATTESTED: "warn",
  UNHEALTHY: "bad",
  NOT_READY: "warn",
  UNKNOWN: "warn",
  FAILED: "bad",
};

export function bindingTone(state: string): Tone {
  return bindingTones[state] ?? "quiet";
}
