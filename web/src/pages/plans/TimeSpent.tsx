import { duration } from "~/text/time";
import { sentence } from "~/text/words";
import { Prose } from "~/ui/Prose";
import classes from "./Operation.module.css";

interface Props {
  startedAt: string;
  detectionSeconds: number;
  timeline: readonly { time: string; text: string }[];
}

/** A wait that is a smaller share of the whole than this gets no bar of its own. */
const leastShare = 0.04;

/** Where an operation's time went: a bar for each long wait, named by the step that ended it. */
export function TimeSpent({ startedAt, detectionSeconds, timeline }: Props) {
  const origin = Date.parse(startedAt) - detectionSeconds * 1000;
  const ends = [
    { at: detectionSeconds * 1000, text: "Noticed the outage" },
    ...timeline.map(({ time, text }) => ({ at: Date.parse(time) - origin, text: sentence(text) })),
  ];
  const total = ends.at(-1)?.at ?? 0;
  if (total <= 0) return null;
  const waits = ends.map(({ at, text }, index) => ({ text, from: ends[index - 1]?.at ?? 0, to: at }));
  const percent = (span: number) => `${(100 * span) / total}%`;
  return (
    <figure className={classes.spent} aria-label="Where the time went">
      <figcaption className="label">Where the {duration(total)} went</figcaption>
      {waits
        .filter(({ from, to }) => to - from >= leastShare * total)
        .map(({ text, from, to }) => (
          <div key={from}>
            <p>
              <Prose>{text}</Prose>
            </p>
            <code>{duration(to - from)}</code>
            <span aria-hidden>
              <span style={{ marginLeft: percent(from), width: percent(to - from) }} />
            </span>
          </div>
        ))}
    </figure>
  );
}
