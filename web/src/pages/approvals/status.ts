import type { Schema } from "~/api/graphql";
import { statusOf } from "~/ui/Status";

export const ApprovalStatus = statusOf<Schema<"ApprovalState">>({
  PENDING: "warn",
  APPROVED: "good",
  REJECTED: "quiet",
  WITHDRAWN: "quiet",
  EXPIRED: "quiet",
  SUPERSEDED: "quiet",
});
