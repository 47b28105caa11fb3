import { Group } from "@mantine/core";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { count, list, sentence } from "~/text/words";
import { Action } from "~/ui/Action";
import { Facts } from "~/ui/Facts";
import { Edit, New } from "~/ui/kinds";
import { Delete } from "~/ui/objects";
import { Columns } from "~/ui/Page";
import { Empty, Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";

const PolicyQuery = graphql(`
  query Policy {
    policy { netplan controlPlane expireAfter requireOIDC emergencyAccounts retention }
    webhooks { name format events failure }
  }
`);

const TestMutation = graphql(`mutation TestWebhook($name: String!) { testWebhook(name: $name) }`);

export function Policy() {
  const { policy, webhooks } = useLive(PolicyQuery, {}, ["ACCESS"]);
  return (
    <Columns even>
      <Panel title="Policy" aside={<Edit kind="Policy" name="default" />}>
        <Facts
          of={{
            Netplan: count(policy.netplan, "person", "people"),
            ControlPlane: count(policy.controlPlane, "person", "people"),
            "Approvals last": policy.expireAfter,
            "Who counts": policy.requireOIDC ? list(["the provider's people", ...policy.emergencyAccounts]) : "anyone",
            "Records stay": policy.retention,
          }}
        />
      </Panel>
      <Panel title="Webhooks" aside={<New kind="Webhook" />}>
        {webhooks.length === 0 && (
          <Empty title="No webhooks">One tells your chat or pager of requests and alerts.</Empty>
        )}
        <Rows>
          {webhooks.map((webhook) => (
            <Webhook key={webhook.name} {...webhook} />
          ))}
        </Rows>
      </Panel>
    </Columns>
  );
}

function Webhook({ name, format, events, failure }: ResultOf<typeof PolicyQuery>["webhooks"][number]) {
  const test = useChange(TestMutation);
  const trouble = test.error?.message || failure; // a test that went well says nothing of later messages
  const actions = (
    <Group gap={8}>
      <Action needs="ADMIN" local busy={test.isPending} onClick={() => test.mutate({ name })}>
        Test
      </Action>
      <Edit kind="Webhook" name={name} named />
      <Delete kind="Webhook" name={name} needs="ADMIN" consequences={["It hears of no more requests or alerts."]} />
    </Group>
  );
  return (
    <Row tone={trouble ? "bad" : "good"} title={name} aside={actions}>
      {sentence(trouble || (test.isSuccess ? "the test message was taken" : `${list(events)}, as ${format}`))}
    </Row>
  );
}
