import { Checkbox, Group, Textarea, TextInput } from "@mantine/core";
import { useState } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { useSession } from "~/api/session";
import { list } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { Notice } from "~/ui/Notice";
import { Empty, Panel } from "~/ui/Panel";
import { Table } from "~/ui/Table";
import { Ago } from "~/ui/Time";

const SecretsQuery = graphql(`query Secrets { secrets { name keys setBy setAt } }`);
const SetMutation = graphql(
  `mutation SetSecret($name: String!, $value: String!) { setSecret(name: $name, value: $value) { name } }`,
);
const DeleteMutation = graphql(`mutation DeleteSecret($name: String!) { deleteSecret(name: $name) { name } }`);
const RotateMutation = graphql(`mutation RotateKey { rotateKey }`);

export function Secrets() {
  const { secrets } = useLive(SecretsQuery, {}, ["ACCESS"]);
  const node = useSession().nodes.find(({ self }) => self)?.name;
  const [set, remove, rotate] = [useChange(SetMutation), useChange(DeleteMutation), useChange(RotateMutation)];
  const buttons = (
    <Group gap={8}>
      <Ask
        label="Rotate the key"
        verb="Rotate"
        onSubmit={async () => ({
          show: <Notice tone="good" title={`The key is now ${(await rotate.mutateAsync({})).rotateKey}`} />,
        })}
      >
        <p>This encrypts every stored secret under a new key, on all nodes.</p>
      </Ask>
      <Ask
        label="Set a secret"
        verb="Save"
        local
        onSubmit={({ text }) => set.mutateAsync({ name: text("name"), value: text("value") })}
      >
        <SecretName secrets={secrets} />
        <Textarea
          name="value"
          label="Value"
          description="It stays on this node, and can never be read back."
          autoComplete="off"
          spellCheck={false}
          required
        />
      </Ask>
    </Group>
  );
  const deleteButton = (name: string) => (
    <Confirm
      title={`Delete secret ${name}?`}
      name={name}
      verb="Delete"
      local
      consequences={[`Node ${node} can no longer call a controller that needs it, and so cannot fence through one.`]}
      onConfirm={() => remove.mutateAsync({ name })}
    >
      Delete
    </Confirm>
  );
  return (
    <Panel title={`Secrets of node ${node}`} aside={buttons}>
      <Table
        label="Secrets"
        columns={[
          { title: "Secret", cell: ({ name }) => <code>local:{name}</code> },
          { title: "Keys", cell: ({ keys }) => keys.join(", ") },
          { title: "Set by", cell: ({ setBy }) => setBy },
          { title: "When", cell: ({ setAt }) => <Ago time={setAt} /> },
          { title: "Actions", cell: ({ name }) => deleteButton(name) },
        ]}
        rows={secrets}
        keyOf={({ name }) => name}
        empty={<Empty title="This node keeps no secrets">Each node that calls a controller needs its own copy.</Empty>}
      />
    </Panel>
  );
}

/** Setting a whole secret drops the keys that it has, so that takes a tick. */
function SecretName({ secrets }: Pick<ResultOf<typeof SecretsQuery>, "secrets">) {
  const [typed, setTyped] = useState("");
  const [name = "", key] = typed
    .trim()
    .replace(/^local:/, "")
    .split("#");
  const existing = secrets.find((secret) => secret.name === name);
  const keys = existing?.keys.filter(Boolean) ?? [];
  const replaces = existing && (!key || keys.includes(key));
  return (
    <>
      <TextInput
        name="name"
        label="Name"
        description="A controller refers to it as local:NAME. NAME#KEY sets one of several keys."
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        required
        data-autofocus
      />
      {replaces && (
        <Notice key={typed} tone="warn" title={`${typed} is set already`}>
          {!key && keys.length > 0 && (
            <p>
              It would lose {list(keys)}. To set one key and keep the others, name it as {name}#{keys[0]}.
            </p>
          )}
          <Checkbox label="Replace it" required />
        </Notice>
      )}
    </>
  );
}
