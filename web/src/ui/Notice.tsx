import type { ReactNode } from "react";
import { problemsOf } from "~/api/failure";
import { sentence } from "~/text/words";
import { Diff } from "./Diff";
import classes from "./Notice.module.css";
import { Prose } from "./Prose";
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
        <strong>
          <Prose>{title}</Prose>
        </strong>
        {typeof children === "string" ? (
          <p>
            <Prose>{children}</Prose>
          </p>
        ) : (
          children
        )}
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

/** A message of the node's. Some end in a diff, on the lines after the first. */
export function Message({ text }: { text: string }) {
  const [first = "", ...rest] = text.split("\n");
  if (!rest.some((line) => line.startsWith("@@"))) return <Prose>{text}</Prose>;
  return (
    <>
      <Prose>{first}</Prose>
      <Diff label="Diff" diff={rest.join("\n")} />
    </>
  );
}

export function Bullets({ of }: { of: readonly string[] }) {
  if (of.length === 0) return null;
  return (
    <ul className={classes.bullets}>
      {[...new Set(of)].map((text) => (
        <li key={text}>
          <Message text={text} />
        </li>
      ))}
    </ul>
  );
}
