import { expect, test } from "vitest";
import { ago, duration } from "./time";

test.each([
  [-5, "0 ms"],
  [999, "999 ms"],
  [4_290, "4.2 s"],
  [59_999, "59.9 s"],
  [185_000, "3 min 5 s"],
  [7_800_000, "2 h 10 min"],
])("%d ms is %s", (span, want) => {
  expect(duration(span)).toBe(want);
});

test.each([
  [-90_000, "just now"],
  [119_000, "1 min ago"],
  [47 * 3_600_000, "47 h ago"],
  [72 * 3_600_000, "3 days ago"],
])("%d ms back is %s", (span, want) => {
  expect(ago(0, span)).toBe(want);
});
