// The changes to hosts that the node works out by itself.

import { TextInput } from "@mantine/core";
import { useNavigate } from "@tanstack/react-router";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Reason } from "~/ui/objects";
import { OutcomeFields } from "../apply/Outcome";
import { Previewed } from "../apply/Previewed";

const RenameMutation = graphql(
  `
  mutation RenameHost($namespace: String!, $name: String!, $newName: String!, $newNamespace: String!, $dryRun: Boolean!) {
    renameHost(namespace: $namespace, name: $name, newName: $newName, newNamespace: $newNamespace, dryRun: $dryRun) {
      ...OutcomeFields
    }
  }
`,
  [OutcomeFields],
);

export function Rename({ namespace, name }: { namespace: string; name: string }) {
  const rename = useChange(RenameMutation);
  const navigate = useNavigate();
  return (
    <Previewed
      verb="Rename"
      title={`Rename ${name}`}
      send={async ({ text }, dryRun) => {
        const to = { newName: text("name"), newNamespace: text("namespace") };
        return (await rename.mutateAsync({ namespace, name, ...to, dryRun })).renameHost;
      }}
      onDone={({ text }) =>
        navigate({ to: "/hosts/$namespace/$name", params: { namespace: text("namespace"), name: text("name") } })
      }
    >
      <p>The host keeps its addresses, its history and its agent.</p>
      <TextInput name="name" label="New name" defaultValue={name} required data-autofocus />
      <TextInput name="namespace" label="Namespace" defaultValue={namespace} required />
    </Previewed>
  );
}

const DeleteMutation = graphql(
  `
  mutation DeleteHosts($namespace: String!, $selector: String!, $dryRun: Boolean!, $reason: String!) {
    deleteSelected(kind: "IpamHost", namespace: $namespace, selector: $selector, dryRun: $dryRun, reason: $reason) { ...OutcomeFields }
  }
`,
  [OutcomeFields],
);

export function DeleteByLabel({ selector }: { selector: string }) {
  const remove = useChange(DeleteMutation);
  const navigate = useNavigate();
  return (
    <Previewed
      verb="Delete by label"
      title="Delete hosts by label"
      send={async ({ text }, dryRun) =>
        (
          await remove.mutateAsync({
            namespace: text("namespace"),
            selector: text("selector"),
            reason: text("reason"),
            dryRun,
          })
        ).deleteSelected
      }
      onDone={(_, { changes }) => changes.some(({ needsTwo }) => needsTwo) && navigate({ to: "/approvals" })}
    >
      <TextInput name="selector" label="Labels" defaultValue={selector} required data-autofocus />
      <TextInput name="namespace" label="Namespace" defaultValue="default" required />
      <Reason />
    </Previewed>
  );
}
