import { expect, test } from "vitest";
import { read, spell, valueAt, write } from "./document";

test("an edit keeps comments, masks and the spelling of its neighbours", () => {
  const text = "# ours\nspec:\n  tag: 1.10 # not 1.1\n  password: '***'\n";
  expect(write(text, ["spec", "port"], "010")).toBe(`${text}  port: 010\n`);
});

test("any text comes back as it was typed", () => {
  for (const typed of ["null", "***", "a: b", "# x", " pad ", "two\nlines\n", "{{nic 0}}", "'", "- a"]) {
    expect(valueAt(read(write("kind: A\n", ["spec", "list", 0, "x"], typed)).value, ["spec", "list", 0, "x"])).toBe(
      typed,
    );
  }
});

test("clearing a field removes the blocks that it leaves empty, but no item of a list", () => {
  expect(write("kind: A\na:\n  b:\n    c: x\n", ["a", "b", "c"], undefined)).toBe("kind: A\n");
  expect(read(write("a:\n  - c: x\n", ["a", 0, "c"], undefined)).value).toEqual({ a: [{}] });
});

test("an edit through an alias changes that place alone", () => {
  expect(read(write("a: &x {n: 1}\nb: *x\n", ["b", "n"], "2")).value).toEqual({ a: { n: "1" }, b: { n: "2" } });
});

test("text that no form can show says why", () => {
  for (const text of ["a: [", "- a", "a: 1\n---\nb: 2", "a: *none"]) expect(read(text).problem).toBeTruthy();
});

test("paths are spelt as the node spells them", () => {
  expect(spell(["spec", "nicMACmap", 0, "mac"])).toBe("spec.nicMACmap[0].mac");
});
