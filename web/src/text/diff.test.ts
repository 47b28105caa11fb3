import { expect, test } from "vitest";
import { parseDiff } from "./diff";

test("numbers each side from its hunk's header", () => {
  const diff = "--- old\n+++ new\n@@ -7,2 +9,2 @@\n bond0:\n-  mtu: 1500\n+  mtu: 9000\n@@ -40 +42 @@\n end\n";
  expect(parseDiff(diff)).toEqual([
    { kind: "hunk", text: "@@ -7,2 +9,2 @@" },
    { kind: "same", text: "bond0:", before: 7, after: 9 },
    { kind: "removed", text: "  mtu: 1500", before: 8 },
    { kind: "added", text: "  mtu: 9000", after: 10 },
    { kind: "hunk", text: "@@ -40 +42 @@" },
    { kind: "same", text: "end", before: 40, after: 42 },
  ]);
});

test("keeps a changed line that looks like a header", () => {
  expect(parseDiff("@@ -1 +1 @@\n--- a\n+++ b\n").slice(1)).toEqual([
    { kind: "removed", text: "-- a", before: 1 },
    { kind: "added", text: "++ b", after: 1 },
  ]);
});

test("an empty diff has no lines", () => {
  expect(parseDiff("")).toEqual([]);
});
