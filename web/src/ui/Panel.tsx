import { type ReactNode, useId } from "react";
import classes from "./Panel.module.css";

interface Props {
  title: ReactNode;
  /** What stands at the end of the title's line. */
  aside?: ReactNode;
  children: ReactNode;
}

/** A titled region. Tables, rows and diffs run to its edges; put anything else in a Padded. */
export function Panel({ title, aside, children }: Props) {
  const id = useId();
  return (
    <section className={classes.panel} aria-labelledby={id}>
      <div className={classes.header}>
        <h2 id={id}>{title}</h2>
        {aside && <div className={classes.aside}>{aside}</div>}
      </div>
      {children}
    </section>
  );
}

/** A Panel with no title, for a page that holds one thing. */
export function Sheet({ children }: { children: ReactNode }) {
  return <div className={classes.panel}>{children}</div>;
}

export function Padded({ children }: { children: ReactNode }) {
  return <div className={classes.padded}>{children}</div>;
}

/** The filters above a table. */
export function Toolbar({ children }: { children: ReactNode }) {
  return <div className={classes.toolbar}>{children}</div>;
}

/** Stands where there is nothing to show, and says how something gets there. */
export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className={classes.empty}>
      <strong>{title}</strong>
      {children && <p className="soft">{children}</p>}
    </div>
  );
}
