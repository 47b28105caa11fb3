export interface DiffLine {
  kind: "hunk" | "same" | "added" | "removed";
  text: string;
  /** Its number in the old file, if it is there. */
  before?: number;
  /** Its number in the new file, if it is there. */
  after?: number;
}

/** Reads a unified diff of one file, and numbers its lines. */
export function parseDiff(diff: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after] = [1, 1];
  // Only the first two lines can be a header. Further down, "--- " is a removed line that starts with "-- ".
  const body = diff.replace(/^--- .*\n\+\+\+ .*\n/, "").replace(/\n$/, "");
  for (const line of body ? body.split("\n") : []) {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (line.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "removed", text, before: before++ });
    else if (line.startsWith(" ") || !line) lines.push({ kind: "same", text, before: before++, after: after++ });
    else lines.push({ kind: "hunk", text: line });
  }
  return lines;
}
