import type { ReactNode } from "react";
import { Prose } from "./Prose";
import classes from "./Rows.module.css";
import { Mark, type Tone } from "./Status";

/** A list for things that do not line up as a table. */
export function Rows({ children }: { children: ReactNode }) {
  return <ul className={classes.rows}>{children}</ul>;
}

interface Props {
  tone?: Tone;
  title: ReactNode;
  aside?: ReactNode;
  children?: ReactNode;
}

export function Row({ tone, title, aside, children }: Props) {
  return (
    <li className={classes.row}>
      {tone && <Mark tone={tone} />}
      <div className={classes.text}>
        <div className={classes.title}>
          <Prose>{title}</Prose>
        </div>
        {children && (
          <div className={classes.detail}>
            <Prose>{children}</Prose>
          </div>
        )}
      </div>
      {aside && <div className={classes.aside}>{aside}</div>}
    </li>
  );
}
