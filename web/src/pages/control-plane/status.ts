import type { Schema } from "~/api/graphql";
import { statusOf, type Tone } from "~/ui/Status";

export const runtimeTones: Record<Schema<"ControlPlaneRuntimeState">, Tone> = {
  STARTING: "busy",
  RUNNING: "good",
  STOPPED: "warn",
  FAILED: "bad",
  STUCK_IN_RESTART: "bad",
  DELETING: "busy",
  UNKNOWN: "warn",
};

export const RuntimeStatus = statusOf(runtimeTones);

/** No topic tells of the engine coming and going, of new log lines, or of another node's container. */
export const containerInterval = 3_000;
