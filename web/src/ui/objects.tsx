// What every stored object has, whatever its kind: a manifest, and a way to delete it.

import { useNavigate } from "@tanstack/react-router";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import type { Role } from "~/api/session";
import { Confirm } from "./Confirm";
import { Copy, Listing } from "./Listing";
import { Panel } from "./Panel";

export function Manifest({ text, title = "Manifest" }: { text: string; title?: string }) {
  return (
    <Panel title={title} aside={<Copy text={text} />}>
      <Listing label="YAML" text={text} />
    </Panel>
  );
}

const DeleteMutation = graphql(`
  mutation Delete($object: ObjectInput!) {
    delete(object: $object) { approval }
  }
`);

interface Props {
  kind: string;
  namespace?: string;
  name: string;
  node?: string;
  consequences: readonly string[];
  needs?: Role;
  unless?: string | false;
  onDeleted?: () => void;
}

/** Returns a function that opens the request that a change waits for, and says whether there is one. */
export function useRequestPage() {
  const navigate = useNavigate();
  return async ({ approval }: { approval: string }) => {
    if (approval) await navigate({ to: "/approvals/$id", params: { id: approval } });
    return !!approval;
  };
}

export function Delete({ kind, namespace = "", name, node = "", onDeleted, ...step }: Props) {
  const remove = useChange(DeleteMutation);
  const openRequest = useRequestPage();
  async function onConfirm() {
    const answer = await remove.mutateAsync({ object: { kind, namespace, name, node } });
    if (!(await openRequest(answer.delete))) onDeleted?.();
  }
  return (
    <Confirm {...step} title={`Delete ${kind} ${name}?`} name={name} verb="Delete" onConfirm={onConfirm}>
      Delete
    </Confirm>
  );
}
