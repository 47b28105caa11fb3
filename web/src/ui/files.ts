/** Hands a file to the browser as a download. */
export function saveFile(name: string, content: string | Blob) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Wraps a file's bytes for a request. The node decodes them, so the console reads a file just as the commands do. */
export async function toFileInput(file: File) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const content = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return { name: file.name, content, base64: true };
}
