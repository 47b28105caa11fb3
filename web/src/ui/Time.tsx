import { useSyncExternalStore } from "react";
import { ago, clock, exact } from "~/text/time";

function everyFewSeconds(tick: () => void) {
  const timer = setInterval(tick, 10_000);
  return () => clearInterval(timer);
}

/** How long ago, kept current. Pointing at it gives the exact time. */
export function Ago({ time }: { time: string }) {
  const text = useSyncExternalStore(everyFewSeconds, () => ago(Date.parse(time), Date.now()));
  return <Time time={time}>{text}</Time>;
}

/** The time of day. Pointing at it gives the date. */
export function Clock({ time }: { time: string }) {
  return <Time time={time}>{clock(new Date(time))}</Time>;
}

export function Exact({ time }: { time: string }) {
  return <time dateTime={time}>{exact(new Date(time))}</time>;
}

function Time({ time, children }: { time: string; children: string }) {
  return (
    <time dateTime={time} title={exact(new Date(time))} style={{ whiteSpace: "nowrap" }}>
      {children}
    </time>
  );
}
