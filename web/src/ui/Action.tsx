import { Button, Tooltip } from "@mantine/core";
import { type MouseEvent, type ReactNode, useId } from "react";
import { useConnection } from "~/api/changes";
import { type Role, targetsOf, useMay, useSession } from "~/api/session";
import { list, words } from "~/text/words";
import { Prose } from "./Prose";

export interface ActionProps {
  children: ReactNode;
  onClick?: () => void;
  /** It submits its form. */
  submit?: boolean;
  variant?: "filled" | "default" | "caution" | "danger";
  /** The least role that the node accepts it from. */
  needs?: Role;
  /** It stores nothing in the cluster, and so works without quorum. */
  local?: boolean;
  /** Why it cannot be done now, if it cannot. There is no other way to disable it. */
  unless?: string | false;
  busy?: boolean;
}

/** A button that changes something. When it cannot, it keeps its place in the tab order and says why. */
export function Action({ children, onClick, submit, variant, needs = "OPERATOR", local, unless, busy }: ActionProps) {
  const reason = useObstacle(needs, local) || unless;
  const reasonId = useId();
  function press(event: MouseEvent) {
    const repeats = event.detail > 1; // the second click of a double click comes before the button is busy
    if (reason || repeats) event.preventDefault();
    else onClick?.();
  }
  return (
    <>
      <Tooltip label={<Prose>{reason}</Prose>} disabled={!reason}>
        <Button
          type={submit ? "submit" : "button"}
          variant={variant}
          loading={busy}
          data-disabled={reason ? true : undefined}
          aria-disabled={reason ? true : undefined}
          aria-describedby={reason ? reasonId : undefined}
          onClick={press}
        >
          {children}
        </Button>
      </Tooltip>
      <span id={reasonId} hidden>
        <Prose>{reason}</Prose>
      </span>
    </>
  );
}

function useObstacle(needed: Role, local?: boolean): string | undefined {
  const {
    me: { role, operates },
    cluster,
  } = useSession();
  const connection = useConnection();
  const may = useMay(needed);
  const own = targetsOf(operates);
  if (!may && needed === "OPERATOR" && own.length > 0) return `You are an operator of ${list(own)} only.`;
  if (!may) return `This takes the ${words(needed)} role, and yours is ${words(role)}.`;
  if (connection.state === "lost") return "The connection to the node is lost, so this page may be out of date.";
  if (!cluster.quorum && !local) return "The cluster has no quorum, so nothing can be changed.";
  return undefined;
}
