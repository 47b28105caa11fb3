import type { ReactNode } from "react";
import classes from "./Page.module.css";
import { Prose } from "./Prose";

interface Props {
  title: string;
  /** A link to the list that this page is part of. */
  parent?: ReactNode;
  status?: ReactNode;
  /** One line on what the page shows. */
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, parent, status, about, actions, children }: Props) {
  return (
    <div className={classes.page}>
      <title>{`${title} · Holdfast`}</title>
      <header className={classes.header}>
        <div className={classes.heading}>
          {parent && <p className={`label ${classes.parent}`}>{parent} /</p>}
          <div className={classes.title}>
            <h1>{title}</h1>
            <span aria-live="polite">{status}</span>
          </div>
          {about && (
            <p className="soft">
              <Prose>{about}</Prose>
            </p>
          )}
        </div>
        {actions && <div className={classes.actions}>{actions}</div>}
      </header>
      {children}
    </div>
  );
}

/** A wide column and a narrow one beside it, or with `even` two alike. On a small screen, one above the other. */
export function Columns({ even, children }: { even?: boolean; children: ReactNode }) {
  return (
    <div className={classes.columns} data-even={even}>
      {children}
    </div>
  );
}

/** Panels, one above the other. */
export function Column({ children }: { children: ReactNode }) {
  return <div className={classes.column}>{children}</div>;
}
