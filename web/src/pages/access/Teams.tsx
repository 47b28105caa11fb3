import { Group } from "@mantine/core";
import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { targetsOf } from "~/api/session";
import { list } from "~/text/words";
import { Edit, New } from "~/ui/kinds";
import { Delete } from "~/ui/objects";
import { Empty, Panel } from "~/ui/Panel";
import { Table } from "~/ui/Table";

const BindingsQuery = graphql(`
  query RoleBindings {
    roleBindings { name users groups operates { namespaces plans controlPlane } }
  }
`);

export function Teams() {
  const { roleBindings } = useLive(BindingsQuery, {}, ["ACCESS"]);
  const actions = (name: string) => (
    <Group gap={8}>
      <Edit kind="RoleBinding" name={name} named />
      <Delete
        kind="RoleBinding"
        name={name}
        needs="ADMIN"
        consequences={["Its people lose the role at once, and their pending requests and approvals end."]}
      />
    </Group>
  );
  return (
    <Panel title="Role bindings" aside={<New kind="RoleBinding" />}>
      <Table
        label="Role bindings"
        columns={[
          { title: "Binding", cell: ({ name }) => name },
          { title: "Who", cell: ({ users, groups }) => list([...users, ...groups.map((group) => `group ${group}`)]) },
          { title: "Operators of", cell: ({ operates }) => list(targetsOf(operates)) },
          { title: "Actions", cell: ({ name }) => actions(name) },
        ]}
        rows={roleBindings}
        keyOf={({ name }) => name}
        empty={<Empty title="No role bindings">One makes a team an operator of its own namespaces and plans.</Empty>}
      />
    </Panel>
  );
}
