import { Checkbox, TextInput } from "@mantine/core";
import { graphql } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { scopes, targetsOf, useMay, useSession } from "~/api/session";
import { list, words } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { Once } from "~/ui/Listing";
import { Empty, Panel } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import { Table } from "~/ui/Table";
import { Exact } from "~/ui/Time";
import { RoleInput, roleIn } from "./Users";

const TokensQuery = graphql(
  `query Tokens { tokens { id name owner role scope operates { namespaces plans controlPlane } expiresAt } }`,
);

const CreateMutation = graphql(`
  mutation CreateToken($name: String!, $role: Role, $expires: String!, $for: String!, $namespaces: [String!]!, $plans: [String!]!, $controlPlane: Boolean!) {
    createToken(name: $name, role: $role, expires: $expires, for: $for, namespaces: $namespaces, plans: $plans, controlPlane: $controlPlane) { text }
  }
`);

const RevokeMutation = graphql(`mutation RevokeToken($id: ID!) { revokeToken(id: $id) { id } }`);

function Expiry({ time }: { time: string }) {
  return (
    <>
      {Date.parse(time) <= Date.now() && <Status tone="warn">expired</Status>} <Exact time={time} />
    </>
  );
}

export function Tokens() {
  const { tokens } = useLive(TokensQuery, {}, ["ACCESS"]);
  const { me } = useSession();
  const mayNarrow = useMay("OPERATOR", scopes.anything);
  const [create, revoke] = [useChange(CreateMutation), useChange(RevokeMutation)];
  const createButton = (
    <Ask
      label="New token"
      verb="Make it"
      needs="VIEWER"
      onSubmit={async (answers) => {
        const { text } = answers;
        const names = (input: string) =>
          text(input)
            .split(/[\s,]+/)
            .filter(Boolean);
        const area = {
          namespaces: names("namespaces"),
          plans: names("plans"),
          controlPlane: answers.ticked("controlPlane"),
        };
        const { createToken } = await create.mutateAsync({
          name: text("name").trim().replaceAll(/\s+/g, "-"),
          ...area,
          role: scopes.anything(area) ? "OPERATOR" : roleIn(answers),
          expires: text("expires"),
          for: text("for"),
        });
        return { show: <Once what="token" text={createToken.text} /> };
      }}
    >
      <TextInput name="name" label="Name" description="Such as ci-deploy. Each space becomes a dash." data-autofocus />
      <RoleInput chosen="VIEWER" />
      <TextInput name="expires" label="How long it lasts" placeholder="Default: 90d" />
      {me.role === "ADMIN" && <TextInput name="for" label="Service account" placeholder="Default: your own account" />}
      {mayNarrow && (
        <>
          <p className="soft">If you name any of these, the token is an operator's there, and only reads elsewhere.</p>
          <TextInput name="namespaces" label="Only these namespaces" placeholder="storage, backup" />
          <TextInput name="plans" label="Only these plans" />
          <Checkbox name="controlPlane" label="Only the ControlPlane" />
        </>
      )}
    </Ask>
  );
  const revokeButton = (id: string, name: string) => (
    <Confirm
      title={`Revoke token ${name}?`}
      name={name}
      verb="Revoke"
      needs="VIEWER"
      consequences={["Whatever uses it is refused from now on, and the sign-ins that came from it end."]}
      onConfirm={() => revoke.mutateAsync({ id })}
    >
      Revoke
    </Confirm>
  );
  return (
    <Panel title="Tokens" aside={createButton}>
      <Table
        label="Tokens"
        columns={[
          { title: "Token", cell: ({ id, name }) => name || id },
          { title: "Owner", cell: ({ owner }) => owner },
          {
            title: "Good for",
            cell: ({ role, scope, operates }) =>
              scopes.anything(operates) ? `operator of ${list(targetsOf(operates))}` : role ? words(role) : scope,
          },
          { title: "Expires", cell: ({ expiresAt }) => (expiresAt ? <Expiry time={expiresAt} /> : "never") },
          { title: "Actions", cell: ({ id, name }) => revokeButton(id, name || id) },
        ]}
        rows={tokens}
        keyOf={({ id }) => id}
        empty={<Empty title="No tokens">A script signs in with one.</Empty>}
      />
    </Panel>
  );
}
