import { QueryObserver } from "@tanstack/react-query";
import { afterEach, expect, test, vi } from "vitest";
import { cache, refresh, staleReadError } from "./cache";

afterEach(() => cache.clear());

/** Puts a query on screen. Each of its reads waits in `reads` for the test to answer it. */
function watch(topic) {
  const reads = [];
  const queryFn = () => new Promise((answer, fail) => reads.push({ answer, fail }));
  const observer = new QueryObserver(cache, { queryKey: [topic], queryFn, meta: { topics: [topic] } });
  observer.subscribe(() => {});
  return { reads, shown: () => observer.getCurrentResult().data };
}

test("changes during a read are followed by one more read", async () => {
  const { reads, shown } = watch("PLANS");
  const refreshed = Promise.all([refresh(["PLANS"]), refresh(["PLANS"]), refresh(["PLANS"])]);
  reads[0].answer("before");
  await vi.waitFor(() => expect(reads).toHaveLength(2));
  expect(shown()).toBe("before");

  reads[1].answer("after");
  await refreshed;
  expect(shown()).toBe("after");
  expect(reads).toHaveLength(2);
});

test("a change to another topic reads nothing", async () => {
  const { reads } = watch("PLANS");
  reads[0].answer("plans");
  await refresh(["HOSTS"]);
  expect(reads).toHaveLength(1);
});

test("an answer that could not be renewed is known to be stale", async () => {
  const { reads, shown } = watch("HOSTS");
  reads[0].answer("old");
  const refreshed = refresh(["HOSTS"]);
  await vi.waitFor(() => expect(reads).toHaveLength(2));
  expect(staleReadError()).toBeUndefined();

  reads[1].fail(new Error("no answer"));
  await refreshed;
  expect(shown()).toBe("old");
  expect(staleReadError().message).toBe("no answer");
});
