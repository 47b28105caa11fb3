import { Checkbox, Group, NumberInput, SimpleGrid, Stack, TextInput } from "@mantine/core";
import { Link, useNavigate } from "@tanstack/react-router";
import { useRef, useState } from "react";
import { graphql, type Schema } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Action } from "~/ui/Action";
import { type Answers, withAnswers } from "~/ui/Ask";
import { ErrorNotice } from "~/ui/Notice";
import { Column, Columns, Page } from "~/ui/Page";
import { Padded, Panel } from "~/ui/Panel";
import { Unsaved } from "~/ui/Unsaved";
import { useCluster } from "../cluster/ClusterPage";
import { Findings, ProtectionFields } from "./Findings";

const ProtectMutation = graphql(
  `mutation Protect($id: ID!, $input: ProtectInput!) { protectPostgreSQL(id: $id, input: $input) { ...ProtectionFields } }`,
  [ProtectionFields],
);

const RebuildMutation = graphql(`
  mutation FirstRebuild($id: ID!, $site: String!) { rebuildStandby(id: $id, site: $site) { id } }
`);

function inputOf({ text, number, ticked }: Answers, sites: string[]): Schema<"ProtectInput"> {
  return {
    sites: sites.map((site) => ({
      site,
      fence: text(`fence ${site}`).trim(),
      node: text(`node ${site}`).trim(),
      address: text(`address ${site}`).trim(),
      dataDir: text(`dataDir ${site}`).trim(),
      replace: ticked(`replace ${site}`),
    })),
    fenceCredentials: text("fenceCredentials").trim(),
    user: text("user").trim(),
    credentials: text("credentials").trim(),
    service: text("service").trim(),
    rejoin: ticked("rejoin"),
    relaxAfterSeconds: number("relaxAfter"),
  };
}

/** The form of `holdfast postgresql protect`. What is applied is what was last inspected: any edit clears that. */
export function ProtectPage() {
  const allSites = [...new Set(useCluster().nodes.map(({ site }) => site))].sort();
  const [sites, setSites] = useState<string[]>([]);
  const [inspect, apply, rebuild] = [
    useChange(ProtectMutation),
    useChange(ProtectMutation),
    useChange(RebuildMutation),
  ];
  const applied = useRef(false);
  const navigate = useNavigate();
  const clear = () => {
    inspect.reset();
    apply.reset();
  };
  const asked = inspect.variables;
  const protection = (apply.data ?? inspect.data)?.protectPostgreSQL;
  const applyAsked = async () => {
    if (!asked) return;
    const done = (await apply.mutateAsync({ ...asked, input: { ...asked.input, apply: true } })).protectPostgreSQL;
    applied.current = done.applied || !!done.approval;
    if (!done.applied) return;
    const [site] = done.rebuild;
    if (site) await rebuild.mutateAsync({ id: asked.id, site });
    await navigate({ to: "/plans/$id", params: { id: asked.id } });
  };
  return (
    <Page
      title="Protect a database"
      parent={<Link to="/plans">Plans</Link>}
      about="Each site's node inspects its PostgreSQL server. Nothing changes until you have read what would."
    >
      <Unsaved edited={() => sites.length > 0 && !applied.current} />
      <Columns>
        <Column>
          <Panel title="Servers">
            <Padded>
              <form
                onChange={clear}
                onSubmit={withAnswers((answers) => {
                  apply.reset();
                  inspect.mutate({ id: answers.text("plan").trim(), input: inputOf(answers, sites) });
                })}
              >
                <Stack>
                  <TextInput
                    name="plan"
                    label="Plan"
                    description="A new name, or a plan that is to get a standby."
                    required
                  />
                  <Checkbox.Group
                    label="Sites"
                    description="One with no server gets a standby."
                    value={sites}
                    onChange={setSites}
                  >
                    <Group mt={8}>
                      {allSites.map((site) => (
                        <Checkbox key={site} value={site} label={site} />
                      ))}
                    </Group>
                  </Checkbox.Group>
                  {sites.map((site) => (
                    <SiteFields key={site} site={site} />
                  ))}
                  <PlanFields />
                  <ErrorNotice error={inspect.error} />
                  <Group justify="end">
                    <Action
                      submit
                      variant="filled"
                      needs="ADMIN"
                      busy={inspect.isPending}
                      unless={sites.length === 0 && "Choose the sites."}
                    >
                      Inspect
                    </Action>
                  </Group>
                </Stack>
              </form>
            </Padded>
          </Panel>
        </Column>
        <Column>{protection && <Findings protection={protection} onApply={applyAsked} />}</Column>
      </Columns>
    </Page>
  );
}

function SiteFields({ site }: { site: string }) {
  return (
    <Stack gap={8}>
      <TextInput
        name={`fence ${site}`}
        label={`Fence of site ${site}`}
        description="ipmi://USER@ADDRESS, redfish://USER@ADDRESS/SYSTEM, or a registered CONTROLLER:RESOURCE."
      />
      <details>
        <summary>More about site {site}</summary>
        <Stack gap={8} mt={8}>
          <TextInput name={`node ${site}`} label="Node" description="If the site has several." />
          <TextInput name={`address ${site}`} label="Address" description="If the server's is not the node's." />
          <TextInput name={`dataDir ${site}`} label="Data directory" description="If the host has several servers." />
          <Checkbox name={`replace ${site}`} label={`Set the data at site ${site} aside, and make it a standby`} />
        </Stack>
      </details>
    </Stack>
  );
}

function PlanFields() {
  return (
    <>
      <TextInput
        name="fenceCredentials"
        label="The BMCs' secret"
        description="A reference such as local:bmc. Set the secret itself under Access."
      />
      <Checkbox name="rejoin" label="Have a former primary rejoin by itself" />
      <details>
        <summary>More about the plan</summary>
        <SimpleGrid cols={{ base: 1, sm: 2 }} mt={8}>
          <TextInput name="user" label="Superuser" description="Without one, Holdfast makes its own." />
          <TextInput name="credentials" label="Its secret" description="A reference such as file:postgres." />
          <TextInput name="service" label="Service" description="A CONTROLLER:RESOURCE to point at the owner." />
          <NumberInput
            name="relaxAfter"
            label="Relax after"
            description="Seconds that writes wait for a standby."
            min={0}
            hideControls
          />
        </SimpleGrid>
      </details>
    </>
  );
}
