import { Button, Tooltip } from "@mantine/core";
import { type ReactNode, useId } from "react";
import { useConnection } from "~/api/changes";
import { includesRole, type Role, useSession } from "~/api/session";
import { words } from "~/text/words";

export interface ActionProps {
  children: ReactNode;
  onClick?: () => void;
  /** It submits its form. */
  submit?: boolean;
  variant?: "filled" | "default" | "caution" | "danger";
  /** The least role that the node accepts it from. */
  needs?: Role;
  /** Why it cannot be done now, if it cannot. There is no other way to disable it. */
  unless?: string | false;
  busy?: boolean;
}

/** A button that changes something. When it cannot, it keeps its place in the tab order and says why. */
export function Action({ children, onClick, submit, variant, needs = "OPERATOR", unless, busy }: ActionProps) {
  const reason = useObstacle(needs) || unless;
  const reasonId = useId();
  return (
    <>
      <Tooltip label={reason} disabled={!reason}>
        <Button
          type={submit ? "submit" : "button"}
          variant={variant}
          loading={busy}
          data-disabled={reason ? true : undefined}
          aria-disabled={reason ? true : undefined}
          aria-describedby={reason ? reasonId : undefined}
          onClick={reason ? (event) => event.preventDefault() : onClick}
        >
          {children}
        </Button>
      </Tooltip>
      <span id={reasonId} hidden>
        {reason}
      </span>
    </>
  );
}

function useObstacle(needed: Role): string | undefined {
  const { role } = useSession().me;
  const connection = useConnection();
  if (!includesRole(role, needed)) return `This takes the ${words(needed)} role, and yours is ${words(role)}.`;
  if (connection.state === "lost") return "The connection to the node is lost, so this page may be out of date.";
  return undefined;
}
