import { Group } from "@mantine/core";
import { Link } from "@tanstack/react-router";

export function PlanLink({ id, displayName = id }: { id: string; displayName?: string }) {
  return (
    <Link to="/plans/$id" params={{ id }}>
      {displayName}
    </Link>
  );
}

export function PlanLinks({ ids }: { ids: readonly string[] }) {
  if (ids.length === 0) return <span className="soft">no plan</span>;
  return (
    <Group gap="4px 12px">
      {ids.map((id) => (
        <PlanLink key={id} id={id} />
      ))}
    </Group>
  );
}
