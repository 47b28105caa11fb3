import type { ReactNode } from "react";
import { problemsOf } from "~/api/failure";
import { sentence } from "~/text/words";
import classes from "./Notice.module.css";
import { Mark, type Tone } from "./Status";

interface Props {
  tone: Tone;
  title: string;
  children?: ReactNode;
}

/** Something that the reader must not miss. A screen reader says it when it appears. */
export function Notice({ tone, title, children }: Props) {
  return (
    <div className={classes.notice} data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Mark tone={tone} />
      <div className={classes.text}>
        <strong>{title}</strong>
        {children}
      </div>
    </div>
  );
}

/** Why a request failed, in the node's words. With no error it shows nothing. */
export function ErrorNotice({ error }: { error: Error | null }) {
  if (!error) return null;
  const problems = problemsOf(error).map(({ path, message }) => (path ? `${path}: ${message}` : message));
  return (
    <Notice tone="bad" title={sentence(error.message)}>
      <Bullets of={problems} />
    </Notice>
  );
}

export function Bullets({ of }: { of: readonly string[] }) {
  if (of.length === 0) return null;
  return (
    <ul className={classes.bullets}>
      {[...new Set(of)].map((text) => (
        <li key={text}>{text}</li>
      ))}
    </ul>
  );
}
