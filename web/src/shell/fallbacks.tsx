// What stands in for a page that is loading, has failed or does not exist.

import { Button, Container } from "@mantine/core";
import { type ErrorComponentProps, Link, useRouter } from "@tanstack/react-router";
import { useCallback, useEffect } from "react";
import { cache } from "~/api/cache";
import { Failure, hasCode } from "~/api/failure";
import { ErrorNotice } from "~/ui/Notice";
import { Page } from "~/ui/Page";
import { Empty, Sheet } from "~/ui/Panel";
import classes from "./fallbacks.module.css";

export function Loading() {
  return (
    <p role="status" className={`label ${classes.loading}`}>
      Loading…
    </p>
  );
}

export function NotFound() {
  return (
    <Page title="Not found">
      <Sheet>
        <Empty title="There is nothing at this address">
          It may have been deleted. Go to the <Link to="/">overview</Link>.
        </Empty>
      </Sheet>
    </Page>
  );
}

export function PageFailed({ error, reset }: ErrorComponentProps) {
  const router = useRouter();
  const tryAgain = useCallback(() => {
    cache.removeQueries({ predicate: ({ state }) => state.status === "error" && state.data === undefined });
    reset();
    void router.invalidate();
  }, [reset, router]);

  // A screen that nobody is at must come back by itself.
  useEffect(() => {
    if (!hasCode(error, "UNREACHABLE") && !hasCode(error, "UNAVAILABLE")) return;
    const timer = setTimeout(tryAgain, 3_000);
    return () => clearTimeout(timer);
  }, [error, tryAgain]);

  if (hasCode(error, "NOT_FOUND")) return <NotFound />;
  return (
    <Page title="This page did not load" actions={<Button onClick={tryAgain}>Try again</Button>}>
      <ErrorNotice error={error instanceof Failure ? error : new Error(`the console has a fault: ${error}`)} />
    </Page>
  );
}

/** The same, when there is no shell to stand in. */
export function ShellFailed(props: ErrorComponentProps) {
  return (
    <Container component="main" size="sm" py={64}>
      <PageFailed {...props} />
    </Container>
  );
}
