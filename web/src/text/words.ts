/** "1 host", "1,200 hosts". */
export function count(amount: number, one: string, many = `${one}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;
}

/** An enum's value as words: FAILING_OVER is "failing over". */
export function words(value: string): string {
  return value.toLowerCase().replaceAll("_", " ");
}

/** The node's messages start in lower case and end without a stop. The first word may be a name, so its case stays. */
export function sentence(message: string): string {
  const opensWithPlainWord = /^[a-z]{2,}( |$)|^a /.test(message);
  const text = opensWithPlainWord ? message.charAt(0).toUpperCase() + message.slice(1) : message;
  const endsInDiff = text.includes("\n@@");
  return endsInDiff || /[.!?]$/.test(text) ? text : `${text}.`;
}

/** "a, b and c". */
export function list(items: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}

/** "namespace/name", or the name alone for a kind that has no namespaces. */
export function fullName({ namespace, name }: { namespace: string; name: string }): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The parts of "namespace/name". */
export function splitName(id: string): { namespace: string; name: string } {
  const slash = id.indexOf("/");
  return { namespace: id.slice(0, slash), name: id.slice(slash + 1) };
}

/** "namespace/name" as people say it: without the namespace, if that is the default. */
export function shortName(id: string): string {
  return id.replace(/^default\//, "");
}
