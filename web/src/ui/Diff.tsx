import { type DiffLine, parseDiff } from "~/text/diff";
import classes from "./Listing.module.css";

const looks = {
  added: { Text: "ins", sign: "+", tone: "good" },
  removed: { Text: "del", sign: "−", tone: "bad" },
  same: { Text: "span", sign: "", tone: undefined },
  hunk: { Text: "span", sign: "", tone: "quiet" },
  title: { Text: "strong", sign: "", tone: "quiet" },
} as const satisfies Record<DiffLine["kind"], unknown>;

/** A unified diff. Long lines wrap, so that no change is out of sight. */
export function Diff({ label, diff }: { label: string; diff: string }) {
  return (
    <figure className={classes.listing} aria-label={label}>
      {parseDiff(diff).map(({ kind, text, before, after }, index) => {
        const { Text, sign, tone } = looks[kind];
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: a line is known by its place
          <div key={index} className={classes.line} data-tone={tone}>
            <span className={classes.number} data-number={before} data-old aria-hidden />
            <span className={classes.number} data-number={after} aria-hidden />
            <span className={classes.sign}>{sign}</span>
            <Text className={classes.text}>{text}</Text>
          </div>
        );
      })}
    </figure>
  );
}

/** How many lines a diff adds and removes. */
export function DiffSize({ diff }: { diff: string }) {
  const lines = parseDiff(diff);
  const total = (kind: DiffLine["kind"]) => lines.filter((line) => line.kind === kind).length;
  return (
    <code className={classes.size}>
      <span data-tone="good">+{total("added")}</span> <span data-tone="bad">−{total("removed")}</span>
    </code>
  );
}
