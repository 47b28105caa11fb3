import { type Query, QueryClient } from "@tanstack/react-query";
import type { Schema } from "./graphql";

export type Topic = Schema<"Topic">;

declare module "@tanstack/react-query" {
  interface Register {
    queryMeta: { topics: readonly Topic[]; showsFailure?: boolean };
  }
}

export const cache = new QueryClient({
  defaultOptions: {
    // An answer holds until the node says that its topic changed.
    queries: { staleTime: Number.POSITIVE_INFINITY, retry: false, networkMode: "always" },
    // By default a mutation made offline is sent once the network is back. A failover must go now or never.
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

/** Reads again what is on screen under these topics, or under all. What is off screen is read when it returns. */
export async function refresh(topics?: readonly Topic[]): Promise<void> {
  const affected = (query: Query) => !topics || topics.some((topic) => query.meta?.topics.includes(topic));
  await Promise.all(cache.getQueryCache().findAll({ predicate: affected }).map(readAgain));
}

// A read that is under way may have missed the change, so another follows it. Cancelling
// it instead would starve the page for as long as changes come faster than answers.
async function readAgain(query: Query): Promise<void> {
  if (query.state.fetchStatus === "fetching") await query.promise?.catch(() => {});
  await cache.invalidateQueries({ queryKey: query.queryKey, exact: true }, { cancelRefetch: false });
}

/** The error of a read on screen that still shows an older answer, if there is one. */
export function staleReadError(): Error | undefined {
  const reads = cache.getQueryCache().findAll({ type: "active" });
  return (
    reads.find(({ state, meta }) => state.error && state.data !== undefined && !meta?.showsFailure)?.state.error ??
    undefined
  );
}
