/** A remark about a place in a file. */
export interface Problem {
  file?: string;
  line?: number;
  column?: number;
  object?: string;
  path?: string;
  message: string;
}

/** An error from the node, with its stable code, or UNREACHABLE when no answer came. */
export class Failure extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, code: string): error is Failure {
  return error instanceof Failure && error.code === code;
}

export function problemsOf(error: unknown): Problem[] {
  return error instanceof Failure ? error.problems : [];
}

/** The thing that a page is about. If the node has none, the page gives way to "Not found". */
export function found<Thing>(thing: Thing | null): Thing {
  if (thing === null) throw new Failure("NOT_FOUND", "there is no such thing");
  return thing;
}
