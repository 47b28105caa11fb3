const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const day = 24 * hour;

/** A span of milliseconds, as precise as is worth reading: "340 ms", "4.2 s", "3 min 5 s", "2 h 10 min". */
export function duration(span: number): string {
  const whole = (unit: number, within = Number.POSITIVE_INFINITY) => Math.floor((span % within) / unit);
  if (span < second) return `${Math.max(0, whole(1))} ms`;
  if (span < minute) return `${whole(100) / 10} s`;
  if (span < hour) return `${whole(minute)} min ${whole(second, minute)} s`;
  return `${whole(hour)} h ${whole(minute, hour)} min`;
}

/** How long ago something was. The node's clock may be ahead of the browser's, so the future is "just now". */
export function ago(then: number, now: number): string {
  const span = now - then;
  if (span < minute) return "just now";
  if (span < hour) return `${Math.floor(span / minute)} min ago`;
  if (span < 2 * day) return `${Math.floor(span / hour)} h ago`;
  return `${Math.floor(span / day)} days ago`;
}

/** An instant in the reader's time zone, which it names. */
export function exact(instant: Date): string {
  return instant.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}

/** The time of day, by the 24-hour clock. */
export function clock(instant: Date): string {
  return instant.toLocaleTimeString("en-GB");
}

/** The instant at which a date such as 2026-03-01 begins here, or some days after that. */
export function startOfDay(date: string | undefined, daysLater = 0): string | undefined {
  const start = new Date(`${date}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return Number.isNaN(start.getTime()) ? undefined : start.toISOString();
}
