// Search parameters are text. The router's default reads them as JSON, which would turn the filter "1.10" into 1.1.

type Search = Record<string, unknown>;

export function parseSearch(query: string): Search {
  return Object.fromEntries(new URLSearchParams(query));
}

export function stringifySearch(search: Search): string {
  const set = Object.entries(search).filter((entry): entry is [string, string] => typeof entry[1] === "string");
  return set.length > 0 ? `?${new URLSearchParams(set)}` : "";
}

/** Declares a route's parameters that hold any text. */
export function texts<Name extends string>(...names: Name[]) {
  return (search: Search) => Object.fromEntries(names.map((name) => [name, search[name]])) as { [N in Name]?: string };
}

/** Declares a route's `view`, which is one of its tabs, along with its other parameters. An unknown view is the default. */
export function views<View extends string, Name extends string = never>(tabs: Record<View, string>, ...names: Name[]) {
  return (search: Search): { view?: View } & { [N in Name]?: string } => ({
    ...texts(...names)(search),
    view: Object.keys(tabs).find((view): view is View => view === search.view),
  });
}
