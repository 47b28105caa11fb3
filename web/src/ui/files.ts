/** Hands text to the browser as a download. */
export function saveFile(name: string, text: string) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Reads a file as the node would: as UTF-8, unless it opens with UTF-16's mark, as a spreadsheet's may. */
export async function readText(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0] ?? "utf-8").decode(bytes);
}
