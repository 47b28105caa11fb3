// What every stored object has, whatever its kind: a manifest, and a way to delete it.

import { TextInput } from "@mantine/core";
import { useNavigate } from "@tanstack/react-router";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { type Role, Within } from "~/api/session";
import type { Answers } from "./Ask";
import { Confirm } from "./Confirm";
import { scopeOf } from "./kinds";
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
  mutation Delete($object: ObjectInput!, $reason: String!) {
    delete(object: $object, reason: $reason) { approval }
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

/** A dialog's input named reason. */
export function Reason() {
  return <TextInput name="reason" label="Reason" description="For the audit trail, and for whoever must approve." />;
}

export function Delete({ kind, namespace = "", name, node = "", onDeleted, ...step }: Props) {
  const remove = useChange(DeleteMutation);
  const openRequest = useRequestPage();
  async function onConfirm({ text }: Answers) {
    const answer = await remove.mutateAsync({ object: { kind, namespace, name, node }, reason: text("reason") });
    if (!(await openRequest(answer.delete))) onDeleted?.();
  }
  return (
    <Within value={scopeOf({ kind, namespace, name })}>
      <Confirm
        {...step}
        title={`Delete ${kind} ${name}?`}
        name={name}
        verb="Delete"
        fields={<Reason />}
        onConfirm={onConfirm}
      >
        Delete
      </Confirm>
    </Within>
  );
}
