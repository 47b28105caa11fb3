import type { Schema } from "~/api/graphql";
import { statusOf } from "~/ui/Status";

export const ControllerStatus = statusOf<Schema<"ControllerState">>({
  READY: "good",
  FAILING: "bad",
  DISABLED: "quiet",
});
