import { Link } from "@tanstack/react-router";
import { shortName, splitName } from "~/text/words";

/** A link to the host whose namespace/name is `id`. */
export function HostLink({ id }: { id: string }) {
  return (
    <Link to="/hosts/$namespace/$name" params={splitName(id)}>
      {shortName(id)}
    </Link>
  );
}
