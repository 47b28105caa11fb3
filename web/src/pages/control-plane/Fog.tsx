import { Checkbox, NumberInput, PasswordInput, Textarea, TextInput } from "@mantine/core";
import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { Facts } from "~/ui/Facts";
import { Notice } from "~/ui/Notice";
import { Empty, Panel, Toolbar } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { statusOf } from "~/ui/Status";
import { Ago } from "~/ui/Time";
import { containerInterval } from "./status";

const FogQuery = graphql(`
  query Fog($node: String!) {
    fog(node: $node) {
      provisioned agentUuid connection lastContact registered problems
      config { controllerUrl controllerCert statusFrequencySeconds changeFrequencySeconds watchdogEnabled execEnabled }
    }
    microservices { uuid application name image state }
  }
`);

const SystemFogMutation = graphql(`
  mutation ProvisionSystemFog($node: String!, $fog: SystemFogInput!) { provisionSystemFog(node: $node, fog: $fog) { agentUuid } }
`);
const ProvisionMutation = graphql(`mutation Provision($key: String!) { provision(key: $key) { agentUuid } }`);
const DeprovisionMutation = graphql(`mutation Deprovision($node: String!) { deprovision(node: $node) { warnings } }`);
const ConfigureMutation = graphql(`
  mutation ConfigureFog($set: FogSettingsInput!) { configureFog(set: $set) { controllerUrl } }
`);

const ConnectionStatus = statusOf<Schema<"FogConnection">>({
  UNTRIED: "quiet",
  OK: "good",
  UNREACHABLE: "warn",
  TLS: "bad",
  REFUSED: "bad",
  ERROR: "warn",
});

const runsNothingElse = "Holdfast runs the Controller alone. The router, NATS and other microservices will not run.";

/** A node's life as an agent of a Controller. */
export function Fog({ node, isHere, running }: { node: string; isHere: boolean; running: boolean }) {
  const { fog, microservices } = useLive(FogQuery, { node }, ["CONTROL_PLANES"], containerInterval);
  const deprovision = useChange(DeprovisionMutation);
  const elsewhere = !isHere && `Open the console of node ${node} for this.`;
  const notRun = isHere ? microservices.filter(({ state }) => state === "not_run") : [];
  const warnings = fog.provisioned ? fog.problems : (deprovision.data?.deprovision.warnings ?? []);
  return (
    <>
      {warnings.map((problem) => (
        <Notice key={problem} tone="warn" title={sentence(problem)} />
      ))}
      <Panel title="Provisioning" aside={fog.provisioned && <ConnectionStatus state={fog.connection} />}>
        {fog.provisioned ? (
          <Facts
            of={{
              Fog: <code>{fog.agentUuid}</code>,
              Controller: <code>{fog.config.controllerUrl}</code>,
              "Last contact": fog.lastContact && <Ago time={fog.lastContact} />,
              "Its own container": fog.registered ? "registered" : "not registered",
            }}
          />
        ) : (
          <Empty title={`Node ${node} is not provisioned`}>
            A provisioned node is a fog of its Controller, which can then see and update its own container.
          </Empty>
        )}
        <Toolbar>
          {fog.provisioned ? (
            <Confirm
              title={`Deprovision ${node}?`}
              name={node}
              verb="Deprovision"
              needs="ADMIN"
              consequences={["The node forgets its key, and stops reporting.", "Its ControlPlane and volumes stay."]}
              onConfirm={() => deprovision.mutateAsync({ node })}
            >
              Deprovision
            </Confirm>
          ) : (
            <Provision node={node} running={running} elsewhere={elsewhere} />
          )}
          <Settings config={fog.config} unless={elsewhere} />
        </Toolbar>
      </Panel>
      {notRun.length > 0 && (
        <Panel title="Given to this fog, and not run">
          <Rows>
            {notRun.map(({ uuid, application, name, image }) => (
              <Row key={uuid} title={`${application}.${name}`} aside={<code>{image}</code>} />
            ))}
          </Rows>
        </Panel>
      )}
    </>
  );
}

function Provision({ node, running, elsewhere }: { node: string; running: boolean; elsewhere: string | false }) {
  const asSystemFog = useChange(SystemFogMutation);
  const withKey = useChange(ProvisionMutation);
  return (
    <>
      <Ask
        label="Provision as the system fog"
        verb="Provision"
        variant="filled"
        needs="ADMIN"
        unless={!running && "The node's own Controller must be running."}
        onSubmit={({ text }) => {
          const [name, host, username, password, totp] = ["name", "host", "username", "password", "totp"].map(text);
          return asSystemFog.mutateAsync({ node, fog: { name, host, username, password, totp } });
        }}
      >
        <Notice tone="quiet" title="This makes the fog, gets its key, and provisions the node">
          {runsNothingElse}
        </Notice>
        <TextInput name="name" label="Name of the fog" placeholder={node} />
        <TextInput name="host" label="Where other fogs reach it" placeholder="The host of the public URL" />
        <TextInput name="username" label="One of the Controller's admins" placeholder="The bootstrap account" />
        <PasswordInput name="password" label="Their password" autoComplete="off" />
        <TextInput name="totp" label="Their one-time code" autoComplete="off" />
      </Ask>
      <Ask
        label="Provision with a key"
        verb="Provision"
        needs="ADMIN"
        unless={elsewhere}
        onSubmit={({ text }) => withKey.mutateAsync({ key: text("key") })}
      >
        <PasswordInput name="key" label="Provisioning key" description={runsNothingElse} required data-autofocus />
      </Ask>
    </>
  );
}

function Settings({ config, unless }: { config: ResultOf<typeof FogQuery>["fog"]["config"]; unless: string | false }) {
  const configure = useChange(ConfigureMutation);
  return (
    <Ask
      label="Settings"
      verb="Save"
      needs="ADMIN"
      unless={unless}
      onSubmit={({ text, number, ticked }) =>
        configure.mutateAsync({
          set: {
            controllerUrl: text("url"),
            controllerCert: btoa(text("ca")),
            statusFrequencySeconds: number("status"),
            changeFrequencySeconds: number("changes"),
            watchdogEnabled: ticked("watchdog"),
            execEnabled: ticked("exec"),
          },
        })
      }
    >
      <TextInput
        name="url"
        label="The Controller's API"
        description="It ends in /api/v3."
        defaultValue={config.controllerUrl}
      />
      <Textarea name="ca" label="The authority of its certificate, in PEM" defaultValue={atob(config.controllerCert)} />
      <NumberInput
        name="status"
        label="Seconds between status reports"
        defaultValue={config.statusFrequencySeconds}
        hideControls
      />
      <NumberInput
        name="changes"
        label="Seconds between asking for changes"
        defaultValue={config.changeFrequencySeconds}
        hideControls
      />
      <Checkbox
        name="watchdog"
        label="Remove other containers that claim to be the Controller"
        defaultChecked={config.watchdogEnabled}
      />
      <Checkbox
        name="exec"
        label="Let the Controller's users open a shell in its container"
        defaultChecked={config.execEnabled}
      />
    </Ask>
  );
}
