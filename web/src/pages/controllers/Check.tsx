import { Group } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { graphql } from "~/api/graphql";
import { request } from "~/api/request";
import { Action } from "~/ui/Action";
import { ErrorNotice } from "~/ui/Notice";
import { Empty, Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { resultTones, worstFirst } from "./status";

const CheckQuery = graphql(
  `query CheckController($id: ID!) { checkController(id: $id) { node check about result detail } }`,
);
const ListQuery = graphql(`query ListResources($id: ID!) { controllerResources(id: $id) { id name } }`);

/** Asks a controller things that change nothing. */
export function Check({ id }: { id: string }) {
  const ask = useMutation({
    async mutationFn(what: "check" | "list") {
      if (what === "list") {
        const { controllerResources } = await request(ListQuery, { id });
        return controllerResources.map((resource) => (
          <Row key={resource.id} title={<code>{resource.id}</code>} aside={resource.name} />
        ));
      }
      const findings = (await request(CheckQuery, { id })).checkController;
      return findings.toSorted(worstFirst).map(({ node, check, about, result, detail }) => (
        <Row
          key={node + check + about + detail}
          tone={resultTones[result]}
          title={`${about || "It"} ${check}`}
          aside={`${result}, from ${node}`}
        >
          {detail}
        </Row>
      ));
    },
  });
  const button = (what: "check" | "list", label: string) => (
    <Action local busy={ask.isPending && ask.variables === what} onClick={() => ask.mutate(what)}>
      {label}
    </Action>
  );
  return (
    <Panel
      title="Check"
      aside={
        <Group gap={8}>
          {button("list", "List resources")}
          {button("check", "Test connection")}
        </Group>
      }
    >
      <ErrorNotice error={ask.error} />
      {ask.data && <Rows>{ask.data}</Rows>}
      {ask.data?.length === 0 && <Empty title="It lists no resources">A binding can still name one.</Empty>}
      {ask.isIdle && (
        <Empty title="Not checked yet">A test runs from every node that may call it, and changes nothing.</Empty>
      )}
    </Panel>
  );
}
