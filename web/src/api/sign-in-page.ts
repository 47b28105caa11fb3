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

const farewellKey = "why signed out";

/** Makes a change that ends this sign-in, and leaves word of that for the sign-in page. */
export async function signingOut(why: string, change: () => Promise<unknown>): Promise<never> {
  sessionStorage.setItem(farewellKey, why); // first, as a read may be refused before the change is answered
  try {
    await change();
  } catch (error) {
    sessionStorage.removeItem(farewellKey);
    throw error;
  }
  return leaveForSignIn();
}

/** Gives that word, once. */
export function takeFarewell(): string | null {
  const why = sessionStorage.getItem(farewellKey);
  sessionStorage.removeItem(farewellKey);
  return why;
}

/** Where to go after signing in. Anyone can write `next` into a link, so it must not lead to another site. */
export function returnAddress(next: string | undefined, origin: string): string {
  const target = next && URL.canParse(next, origin) ? new URL(next, origin) : undefined;
  return target?.href.startsWith(`${origin}/`) ? target.href : `${origin}/`;
}
