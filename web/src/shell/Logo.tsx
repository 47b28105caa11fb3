import classes from "./Shell.module.css";

/** An H that has taken root. public/favicon.svg is the same drawing. */
export function Logo() {
  return (
    <span className={classes.logo}>
      <svg viewBox="0 0 24 24" width="24" height="24" aria-hidden="true">
        <rect width="24" height="24" rx="5" />
        <path d="M8 5v9l-3 5M16 5v9l3 5M8 11h8M12 11v8" />
      </svg>
      Holdfast
    </span>
  );
}
