import { Checkbox, Group, NativeSelect, PasswordInput, TextInput } from "@mantine/core";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import type { Role } from "~/api/session";
import { signingOut } from "~/api/sign-in-page";
import { words } from "~/text/words";
import { type Answers, Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { Delete } from "~/ui/objects";
import { Panel } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import { Table } from "~/ui/Table";

const UsersQuery = graphql(`query Users { users { id name kind role disabled } }`);

const AddMutation = graphql(`
  mutation AddUser($name: String!, $role: Role!, $password: String!, $service: Boolean!) {
    addUser(name: $name, role: $role, password: $password, service: $service) { id }
  }
`);
const RoleMutation = graphql(
  `mutation SetRole($name: String!, $role: Role!) { setRole(name: $name, role: $role) { id } }`,
);
const PasswordMutation = graphql(`
  mutation SetPassword($name: String!, $current: String!, $password: String!) { setPassword(name: $name, current: $current, password: $password) { id } }
`);
const DisableMutation = graphql(
  `mutation SetDisabled($name: String!, $disabled: Boolean!) { setDisabled(name: $name, disabled: $disabled) { id } }`,
);

const roles: Role[] = ["VIEWER", "OPERATOR", "ADMIN"];

export function RoleInput({ chosen }: { chosen: Role }) {
  return (
    <NativeSelect
      name="role"
      label="Role"
      defaultValue={chosen}
      data={roles.map((value) => ({ value, label: words(value) }))}
    />
  );
}

export const roleIn = ({ text }: Answers) => roles.find((role) => role === text("role")) ?? "VIEWER";

export function Users() {
  const { users } = useLive(UsersQuery, {}, ["ACCESS"]);
  const add = useChange(AddMutation);
  const addButton = (
    <Ask
      label="New user"
      verb="Add"
      onSubmit={(answers) =>
        add.mutateAsync({
          name: answers.text("name"),
          role: roleIn(answers),
          password: answers.text("password"),
          service: answers.ticked("service"),
        })
      }
    >
      <TextInput name="name" label="Name" required data-autofocus />
      <RoleInput chosen="OPERATOR" />
      <PasswordInput name="password" label="Password" autoComplete="new-password" />
      <Checkbox name="service" label="It is a script's, and has tokens in place of a password" />
    </Ask>
  );
  return (
    <Panel title="Users" aside={addButton}>
      <Table
        label="Users"
        columns={[
          { title: "User", cell: ({ name }) => name },
          { title: "Kind", cell: ({ kind }) => (kind === "OIDC" ? kind : words(kind)) },
          {
            title: "Role",
            cell: ({ role, disabled }) => (disabled ? <Status tone="quiet">disabled</Status> : words(role ?? "none")),
          },
          { title: "Actions", cell: (user) => <Actions {...user} /> },
        ]}
        rows={users}
        keyOf={({ id }) => id}
        empty={null}
      />
    </Panel>
  );
}

function Actions({ name, kind, role, disabled }: ResultOf<typeof UsersQuery>["users"][number]) {
  const [setRole, setPassword, setDisabled] = [
    useChange(RoleMutation),
    useChange(PasswordMutation),
    useChange(DisableMutation),
  ];
  const verb = disabled ? "Enable" : "Disable";
  return (
    <Group gap={8}>
      <Ask
        label="Role"
        title={`The role of ${name}`}
        verb="Save"
        unless={kind === "OIDC" && "The identity provider's groups decide it."}
        onSubmit={(answers) => setRole.mutateAsync({ name, role: roleIn(answers) })}
      >
        <RoleInput chosen={role ?? "VIEWER"} />
      </Ask>
      <Ask
        label="Password"
        title={`Reset the password of ${name}`}
        verb="Reset"
        unless={kind !== "LOCAL" && "It has no password here."}
        onSubmit={({ text }) => setPassword.mutateAsync({ name, current: "", password: text("password") })}
      >
        <PasswordInput
          name="password"
          label="New password"
          description="This also revokes their tokens."
          autoComplete="new-password"
          required
          data-autofocus
        />
      </Ask>
      <Confirm
        title={`${verb} ${name}?`}
        {...{ name, verb }}
        consequences={[disabled ? "They can sign in again." : "Their sign-ins, tokens and pending approvals end."]}
        onConfirm={() => setDisabled.mutateAsync({ name, disabled: !disabled })}
      >
        {verb}
      </Confirm>
      <Delete
        kind="User"
        name={name}
        consequences={["Their sign-ins and tokens end. The audit trail keeps their name."]}
      />
    </Group>
  );
}

export function ChangePassword({ name }: { name: string }) {
  const change = useChange(PasswordMutation);
  return (
    <Ask
      label="Change my password"
      verb="Change"
      needs="VIEWER"
      onSubmit={({ text }) =>
        signingOut("Your password is changed. Sign in with the new one.", () =>
          change.mutateAsync({ name, current: text("current"), password: text("password") }),
        )
      }
    >
      <PasswordInput name="current" label="Present password" autoComplete="current-password" required data-autofocus />
      <PasswordInput
        name="password"
        label="New password"
        description="This ends your sign-ins everywhere, this one too."
        autoComplete="new-password"
        required
      />
    </Ask>
  );
}
