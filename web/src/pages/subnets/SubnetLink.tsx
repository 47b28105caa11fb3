import { Link } from "@tanstack/react-router";
import { shortName, splitName } from "~/text/words";

/** A link to the subnet whose namespace/name is `id`. */
export function SubnetLink({ id }: { id: string }) {
  return (
    <Link to="/subnets/$namespace/$name" params={splitName(id)}>
      {shortName(id)}
    </Link>
  );
}
