import { expect, test } from "vitest";
import { layers } from "./links";

const before =
  "network: {ethernets: {a: {}, b: {}}, bonds: {bond0: {interfaces: [a, b]}}, vlans: {old: {link: bond0, id: 7}}}";
const after =
  "network: {ethernets: {a: {mtu: 9000}, b: {}}, bonds: {bond0: {interfaces: [a, b]}}, bridges: {br: {interfaces: [bond0]}}}";

test("interfaces stand on those below, and say what a candidate does to them", () => {
  expect(layers(before, after).map((layer) => layer.map(({ name, change }) => `${name} ${change ?? "stays"}`))).toEqual(
    [["a changed", "b stays"], ["bond0 stays"], ["old removed", "br added"]],
  );
  expect(
    layers(before)
      .flat()
      .filter(({ change }) => change),
  ).toEqual([]);
});
