import { useMutation, useQuery, useSuspenseQuery } from "@tanstack/react-query";
import type { TadaDocumentNode } from "gql.tada";
import { print } from "graphql";
import { useDeferredValue } from "react";
import { refresh, type Topic } from "./cache";
import { Failure, hasCode } from "./failure";
import { request } from "./request";

const readDeadline = 20_000;
const retryDelay = 3_000;

/**
 * Reads a query, and again whenever one of its topics changes. It suspends until the first
 * answer. When the variables change, the last answer stays on screen until the next is there.
 * `every` also reads it at that interval in milliseconds, for the few things that no topic covers.
 */
export function useLive<Data, Variables>(
  document: TadaDocumentNode<Data, Variables>,
  variables: NoInfer<Variables>,
  topics: readonly Topic[],
  every?: number,
): Data {
  const shown = useDeferredValue(JSON.stringify(variables));
  return useSuspenseQuery({
    queryKey: [print(document), shown],
    queryFn: () => request(document, JSON.parse(shown) as Variables, AbortSignal.timeout(readDeadline)),
    meta: { topics },
    refetchInterval: ({ state }) => (state.error ? retryDelay : every),
  }).data;
}

/**
 * Asks something that takes a while, such as a drill or a dry run, without holding the page up.
 * It has no answer but the latest: none is kept from an earlier visit, or past a failure.
 */
export function useFresh<Data, Variables>(
  document: TadaDocumentNode<Data, Variables>,
  variables: NoInfer<Variables>,
  { topics = [], every }: { topics?: readonly Topic[]; every?: number } = {},
) {
  const { data, error, isFetching, refetch } = useQuery({
    queryKey: ["fresh", print(document), variables],
    queryFn: () => request(document, variables),
    meta: { topics, showsFailure: true },
    refetchInterval: every,
    gcTime: 0,
  });
  return { data: error ? undefined : data, error, isFetching, refetch };
}

/** Prepares a mutation. It is sent once, and never again by itself. */
export function useChange<Data, Variables>(document: TadaDocumentNode<Data, Variables>) {
  return useMutation({
    mutationFn: async (variables: Variables) => {
      try {
        return await request(document, variables);
      } catch (error) {
        if (!hasCode(error, "UNREACHABLE")) throw error;
        throw new Failure("OUTCOME_UNKNOWN", "no answer came, so this may or may not have happened; check Activity");
      } finally {
        void refresh();
      }
    },
  });
}
