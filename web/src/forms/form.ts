import { createContext, createElement, use } from "react";
import type { Problem } from "~/api/failure";
import { sentence } from "~/text/words";
import { Prose } from "~/ui/Prose";
import { type Path, spell, type Value, valueAt } from "./document";
import type { Known } from "./schema";

interface Form {
  root: Value;
  /** The document as the node has it. */
  storedRoot: Value;
  known: Known;
  problems: readonly Problem[];
  /** The paths that cannot change, spelt. */
  locked: readonly string[];
  set: (path: Path, value: Value) => void;
}

export const FormContext = createContext<Form | null>(null);

export function useForm(): Form {
  const form = use(FormContext);
  if (!form) throw new Error("a field stands outside a form");
  return form;
}

/** One field's value, and the node's remarks on it and on what it holds. */
export function useField(path: Path) {
  const { root, problems, locked, set } = useForm();
  const spelt = spell(path);
  const within = problems.filter(
    ({ path = "" }) => path.startsWith(spelt) && /^($|[.[])/.test(path.slice(spelt.length)),
  );
  const say = (found: Problem[]) =>
    found.length > 0 && createElement(Prose, null, found.map(({ message }) => sentence(message)).join(" "));
  return {
    value: valueAt(root, path),
    set: (value: Value) => set(path, value),
    own: say(within.filter((problem) => problem.path === spelt)),
    error: say(within),
    readOnly: locked.includes(spelt),
  };
}
