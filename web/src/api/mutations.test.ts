import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSchema, Kind, parse } from "graphql";
import { expect, test } from "vitest";

function read(folder: string, ending: RegExp): string {
  const path = join(import.meta.dirname, "../../..", folder);
  const names = readdirSync(path, { recursive: true, encoding: "utf8" }).filter((name) => ending.test(name));
  return names.map((name) => readFileSync(join(path, name), "utf8")).join("\n");
}

// The build holds only what a page can reach, so a mutation in a file that nothing imports does not count.
test("every mutation has a way in from the console", () => {
  const schema = buildSchema(read("graph", /\.graphqls$/));
  const offered = Object.keys(schema.getMutationType().getFields());
  const documents = read("web/dist", /\.js$/).matchAll(/([`"])((?:\s|\\n)*mutation \w+[ ({].*?)\1/gs);
  const used = [...documents]
    .flatMap(([, , text]) => parse(text.replaceAll("\\n", "\n")).definitions)
    .filter(({ kind }) => kind === Kind.OPERATION_DEFINITION)
    .flatMap(({ selectionSet }) => selectionSet.selections.map(({ name }) => name.value));
  expect(offered.length).toBeGreaterThan(0);
  expect(offered.filter((name) => !used.includes(name))).toEqual([]);
});
