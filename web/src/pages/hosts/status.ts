import type { Schema } from "~/api/graphql";
import { statusOf, type Tone } from "~/ui/Status";

export const hostTones: Record<Schema<"HostPhase">, Tone> = {
  RENDERING: "busy",
  READY: "good",
  AWAITING_APPROVAL: "warn",
  FAILED: "bad",
  REJECTED: "quiet",
  ROLLED_BACK: "quiet",
  SCHEDULED: "busy",
  APPLYING: "busy",
  REVERTED: "bad",
};

export const HostStatus = statusOf(hostTones);
