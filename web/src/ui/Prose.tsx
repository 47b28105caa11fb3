import { Children, type ReactNode } from "react";
import { Exact } from "./Time";

/** What the node's messages hold besides words: a command in backticks, or an instant. */
const marked = /(`[^`\n]+`|\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d))/;

/** Shows the commands in a message as code, and its instants in the reader's time. All else stays as it is. */
export function Prose({ children }: { children: ReactNode }) {
  return Children.map(children, (child) => (typeof child === "string" ? child.split(marked).map(show) : child));
}

// A split leaves what it has matched at the odd places.
function show(part: string, place: number): ReactNode {
  if (place % 2 === 0) return part;
  if (part.startsWith("`")) return <code key={place}>{part.slice(1, -1)}</code>;
  return Number.isNaN(Date.parse(part)) ? part : <Exact key={place} time={part} />;
}
