import { expect, test } from "vitest";
import { sentence } from "./words";

test.each([
  ["the node did not answer", "The node did not answer."],
  ["a fence failed.", "A fence failed."],
  ["power-a is not verified", "power-a is not verified."],
  ["bond0 changes its MTU", "bond0 changes its MTU."],
  ["spec.cidr is missing", "spec.cidr is missing."],
])("%s reads as a sentence, with names as they were", (message, want) => {
  expect(sentence(message)).toBe(want);
});
