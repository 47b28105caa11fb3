// The way to the sign-in page and back. Both are full page loads, so nothing that one person read is left for the next.

let leaving = false;

/** Goes to the sign-in page, which will come back here. The promise never settles: the page is about to end. */
export function leaveForSignIn(): Promise<never> {
  const here = location.pathname + location.search;
  if (!leaving) location.replace(here === "/" ? "/sign-in" : `/sign-in?${new URLSearchParams({ next: here })}`);
  leaving = true;
  return new Promise(() => {});
}

/** Goes to a page that ends the visit, and keeps a read that fails meanwhile from leading elsewhere. */
export function leaveFor(page: string) {
  leaving = true;
  location.assign(page);
}

/** Where to go after signing in. Anyone can write `next` into a link, so it must not lead to another site. */
export function returnAddress(next: string | undefined, origin: string): string {
  const target = next && URL.canParse(next, origin) ? new URL(next, origin) : undefined;
  return target?.href.startsWith(`${origin}/`) ? target.href : `${origin}/`;
}
