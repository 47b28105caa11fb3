import { Link } from "@tanstack/react-router";

export function ControllerLink({ id }: { id: string }) {
  return (
    <Link to="/controllers/$id" params={{ id }}>
      {id}
    </Link>
  );
}
