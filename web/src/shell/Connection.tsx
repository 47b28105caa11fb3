import { useSyncExternalStore } from "react";
import { cache, staleReadError } from "~/api/cache";
import { useConnection } from "~/api/changes";
import { useSession } from "~/api/session";
import { clock } from "~/text/time";
import { sentence } from "~/text/words";
import { Status } from "~/ui/Status";
import classes from "./Shell.module.css";

const looks = {
  connecting: <Status tone="quiet">wait</Status>,
  live: <Status tone="good">live</Status>,
  lost: <Status tone="bad">offline</Status>,
};

export function ConnectionStatus() {
  return (
    <span role="status" aria-label="Connection">
      {looks[useConnection().state]}
    </span>
  );
}

/** Says so, above everything, when the page may not be showing the present. */
export function ConnectionBanner() {
  const connection = useConnection();
  const staleError = useSyncExternalStore(watchCache, staleReadError);
  const { quorum, trouble } = useSession().cluster;
  if (connection.state === "lost") {
    return (
      <p role="alert" className={classes.banner}>
        <strong>Connection lost.</strong> This page shows how things stood at {clock(connection.since)}. Reconnecting…
      </p>
    );
  }
  if (staleError) {
    return (
      <p role="alert" className={classes.banner}>
        <strong>This page is out of date.</strong> {sentence(staleError.message)} Trying again…
      </p>
    );
  }
  if (!quorum) {
    return (
      <p role="alert" className={classes.banner}>
        <strong>No quorum.</strong> {sentence(trouble)} This page may be out of date, and nothing can be changed.
      </p>
    );
  }
  return null;
}

// The cache also reports while a component renders, which is no time to update another.
function watchCache(changed: () => void) {
  return cache.getQueryCache().subscribe(() => queueMicrotask(changed));
}
