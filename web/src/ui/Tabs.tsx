import { Link } from "@tanstack/react-router";
import classes from "./Tabs.module.css";

interface Props<Value extends string> {
  label: string;
  /** The search parameter that holds the choice. */
  param: string;
  /** Each value and its words. The first is the default, and stays out of the URL. */
  choices: Record<Value, string>;
  chosen: Value;
}

/** The views of one page. They are links, so each view has a URL. */
export function Tabs<Value extends string>({ label, param, choices, chosen }: Props<Value>) {
  return (
    <nav className={classes.tabs} aria-label={label}>
      {Object.entries<string>(choices).map(([value, text], index) => (
        <Link
          key={value}
          to="."
          search={(search) => ({ ...search, after: undefined, [param]: index === 0 ? undefined : value })}
          activeOptions={{ exact: true }}
          resetScroll={false}
          data-chosen={value === chosen || undefined}
        >
          {text}
        </Link>
      ))}
    </nav>
  );
}
