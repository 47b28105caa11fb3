export interface DiffLine {
  kind: "title" | "hunk" | "same" | "added" | "removed";
  text: string;
  /** Its number in the old file, if it is there. */
  before?: number;
  /** Its number in the new file, if it is there. */
  after?: number;
}

/** Reads a unified diff, and numbers its lines. In that of a request, each object has a header with a title. */
export function parseDiff(diff: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after] = [1, 1];
  // Elsewhere, "--- " is a removed line that starts with "-- ".
  const body = diff
    .replace(/^--- before\n\+\+\+ (?!after\n)/gm, "\0")
    .replace(/^--- .*\n\+\+\+ .*\n/, "")
    .replace(/\n$/, "");
  for (const line of body ? body.split("\n") : []) {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (line.startsWith("\0")) lines.push({ kind: "title", text });
    else if (line.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "removed", text, before: before++ });
    else if (line.startsWith(" ") || !line) lines.push({ kind: "same", text, before: before++, after: after++ });
    else lines.push({ kind: "hunk", text: line });
  }
  return lines;
}
