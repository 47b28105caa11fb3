// The changes to subnets that the node works out by itself.

import { TextInput } from "@mantine/core";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { OutcomeFields } from "../apply/Outcome";
import { Previewed } from "../apply/Previewed";

interface Key {
  namespace: string;
  name: string;
}

const SplitMutation = graphql(
  `
  mutation SplitSubnet($namespace: String!, $name: String!, $newName: String!, $gateway: String!, $dryRun: Boolean!) {
    splitSubnet(namespace: $namespace, name: $name, newName: $newName, gateway: $gateway, dryRun: $dryRun) {
      ...OutcomeFields
    }
  }
`,
  [OutcomeFields],
);

export function Split({ namespace, name }: Key) {
  const split = useChange(SplitMutation);
  return (
    <Previewed
      verb="Split"
      title={`Split ${name}`}
      send={async ({ text }, dryRun) =>
        (await split.mutateAsync({ namespace, name, newName: text("name"), gateway: text("gateway"), dryRun }))
          .splitSubnet
      }
    >
      <p>This subnet keeps the half with its gateway, or else the lower half. Every host keeps its address.</p>
      <TextInput name="name" label="Name of the other half" required data-autofocus />
      <TextInput name="gateway" label="Gateway of the other half" />
    </Previewed>
  );
}

const MergeMutation = graphql(
  `
  mutation MergeSubnets($namespace: String!, $name: String!, $other: String!, $dryRun: Boolean!) {
    mergeSubnets(namespace: $namespace, name: $name, other: $other, dryRun: $dryRun) { ...OutcomeFields }
  }
`,
  [OutcomeFields],
);

export function Merge({ namespace, name }: Key) {
  const merge = useChange(MergeMutation);
  return (
    <Previewed
      verb="Merge"
      title={`Merge another subnet into ${name}`}
      send={async ({ text }, dryRun) =>
        (await merge.mutateAsync({ namespace, name, other: text("other"), dryRun })).mergeSubnets
      }
    >
      <p>The other subnet is deleted, and this one takes over its addresses. Every host keeps its address.</p>
      <TextInput
        name="other"
        label="The other subnet"
        description="Its name, or namespace/name."
        required
        data-autofocus
      />
    </Previewed>
  );
}
