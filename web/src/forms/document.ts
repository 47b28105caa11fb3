// A form edits YAML text itself, so the two views cannot fall out of step, and comments survive.

import { isCollection, isMap, parseDocument, Scalar } from "yaml";

export type Path = readonly (string | number)[];

/** Every scalar is text, as it is to the node: 1.10 must not become 1.1. */
export type Value = string | Value[] | { [key: string]: Value } | undefined;

const parse = (text: string) => parseDocument(text, { schema: "failsafe", merge: true });

/** Returns the document, or why a form cannot show it. */
export function read(text: string): { value: Value; problem?: string } {
  const document = parse(text);
  const problem = document.errors[0]?.message.split("\n")[0]?.replace(/:$/, "");
  if (problem) return { value: undefined, problem };
  if (!isMap(document.contents)) return { value: undefined, problem: "It must be one document of keys and values" };
  try {
    return { value: document.toJS() };
  } catch {
    return { value: undefined, problem: "An alias names no anchor" };
  }
}

export function valueAt(root: Value, path: Path): Value {
  return path.reduce<Value>((value, key) => (typeof value === "object" ? Reflect.get(value, key) : undefined), root);
}

export function textOf(value: Value): string {
  if (Array.isArray(value)) return value.map(textOf).join(", ");
  return typeof value === "object" ? JSON.stringify(value) : (value ?? "");
}

export function listOf(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  return value ? [value] : [];
}

/** Sets a value. With none it removes the key, and the keys around it that are then empty. */
export function write(text: string, path: Path, value: Value): string {
  const document = parse(text);
  const root: Value = document.toJS();
  // What stands in the way, such as an alias or a shorthand, is first written out.
  for (let depth = 1; depth < path.length; depth++) {
    const outer = path.slice(0, depth);
    if (isCollection(document.getIn(outer))) continue;
    const held = valueAt(root, outer);
    const empty = typeof path[depth] === "number" ? [] : {};
    document.setIn(outer, document.createNode(typeof held === "object" ? held : empty));
  }
  if (value !== undefined) {
    const node = document.createNode(value);
    if (node instanceof Scalar && /^(null|~)$/i.test(String(value))) node.type = Scalar.QUOTE_DOUBLE;
    document.setIn(path, node);
  } else {
    document.deleteIn(path);
    for (let outer = path.slice(0, -1); typeof outer.at(-1) === "string"; outer = outer.slice(0, -1)) {
      const left = document.getIn(outer);
      if (isCollection(left) && left.items.length === 0) document.deleteIn(outer);
    }
  }
  // An empty collection reads as {} or [], and would stay on one line as it fills.
  for (let depth = 1; depth < path.length; depth++) {
    const outer = document.getIn(path.slice(0, depth));
    if (isCollection(outer) && outer.items.length === 1) outer.flow = false;
  }
  return document.toString({ lineWidth: 0 });
}

/** A path as the node's problems spell it. */
export function spell(path: Path): string {
  return path.map((key, index) => (typeof key === "number" ? `[${key}]` : index ? `.${key}` : key)).join("");
}
