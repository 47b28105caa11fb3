// The tab's one subscription, and what it tells of the connection.

import { print } from "graphql";
import { createClient, NetworkError } from "graphql-sse";
import { useSyncExternalStore } from "react";
import { refresh } from "./cache";
import { graphql, type ResultOf } from "./graphql";
import { leaveForSignIn } from "./sign-in-page";
import { watchSilence } from "./silence";

const Changes = graphql(`subscription Changes { changes }`);

/** The node pings every 15 seconds. A cut cable closes nothing, so only silence shows it. */
const longestSilence = 20_000;
const retryDelay = 1_500;

export type Connection = { state: "connecting" | "live" } | { state: "lost"; since: Date };

let connection: Connection = { state: "connecting" };
const listeners = new Set<() => void>();

function report(next: Connection) {
  if (next.state === connection.state) return;
  connection = next;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useConnection(): Connection {
  return useSyncExternalStore(subscribe, () => connection);
}

/** Keeps the cache current until the signal aborts. Each stream opens with every topic, so a gap loses nothing. */
export async function followChanges(stop: AbortSignal): Promise<void> {
  report({ state: "connecting" });
  while (!stop.aborted) {
    const lastHeard = await followOneStream(stop);
    if (stop.aborted) return;
    report({ state: "lost", since: lastHeard });
    await new Promise((resume) => setTimeout(resume, retryDelay));
  }
}

/** Returns, once the stream has ended, the last time at which it was known to work. */
async function followOneStream(stop: AbortSignal): Promise<Date> {
  const silence = watchSilence(longestSilence);
  const client = createClient({ url: "/graphql", retryAttempts: 0, fetchFn: silence.fetch });
  const close = () => client.dispose();
  const ended = new AbortController();
  stop.addEventListener("abort", close, { signal: ended.signal });
  addEventListener("offline", close, { signal: ended.signal });
  try {
    for await (const { data } of client.iterate<ResultOf<typeof Changes>>({ query: print(Changes) })) {
      if (!data) break;
      report({ state: "live" });
      void refresh(data.changes);
    }
  } catch (error) {
    if (error instanceof NetworkError && error.response?.status === 401) await leaveForSignIn();
  } finally {
    ended.abort();
    silence.stop();
    close();
  }
  return silence.lastHeard();
}
