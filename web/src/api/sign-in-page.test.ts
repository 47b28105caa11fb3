import { expect, test } from "vitest";
import { returnAddress } from "./sign-in-page";

const origin = "http://127.0.0.1:7470";

test("signing in leads back to the page that was asked for", () => {
  expect(returnAddress("/hosts?text=1.10", origin)).toBe(`${origin}/hosts?text=1.10`);
});

test.each([
  undefined,
  "",
  "//elsewhere.test",
  "/\\elsewhere.test",
  "javascript:alert(1)",
  `blob:${origin}/x`,
  `${origin}1/`,
  "http://[",
])("%s leads to the overview", (next) => {
  expect(returnAddress(next, origin)).toBe(`${origin}/`);
});
