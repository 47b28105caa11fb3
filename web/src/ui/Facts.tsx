import type { ReactNode } from "react";
import classes from "./Facts.module.css";
import { Prose } from "./Prose";

/** Names and values, in the order given. A fact that is empty, false or null is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  const known = Object.entries(of).filter(([, value]) => value || value === 0);
  if (known.length === 0) return null;
  return (
    <dl className={classes.facts}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt className="label">{name}</dt>
          <dd>
            <Prose>{value}</Prose>
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Values that are read letter by letter, such as addresses, one to a line. */
export function Values({ of }: { of: readonly string[] }) {
  if (of.length === 0) return <span className="soft">none</span>;
  return (
    <ul>
      {of.map((value) => (
        <li key={value}>
          <code>{value}</code>
        </li>
      ))}
    </ul>
  );
}

/** The start of a hash or an id, which is enough to tell it from others. */
export function Digest({ of }: { of: string }) {
  return <code title={of}>{of.replace(/^\w+:/, "").slice(0, 12)}</code>;
}
