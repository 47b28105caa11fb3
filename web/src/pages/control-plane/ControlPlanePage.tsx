import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Digest, Facts } from "~/ui/Facts";
import { LinkButton } from "~/ui/LinkButton";
import { Listing } from "~/ui/Listing";
import { Notice } from "~/ui/Notice";
import { Delete, Manifest } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Padded, Panel, Sheet } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import { Ago } from "~/ui/Time";
import { RuntimeStatus } from "./status";

const ControlPlaneQuery = graphql(`
  query ControlPlane {
    controlPlane {
      controllerUuid node namespace name image manifestYaml desiredState runtimeState since lastError lastLog
      containerId restartCount apiPort consolePort generation activeGeneration activeImage
    }
    containerEngine { host available version problem }
  }
`);

type Answer = ResultOf<typeof ControlPlaneQuery>;
type ControlPlane = NonNullable<Answer["controlPlane"]>;

/** No topic tells of the engine coming and going. */
const engineInterval = 5_000;

export function ControlPlanePage() {
  const { controlPlane, containerEngine } = useLive(ControlPlaneQuery, {}, ["CONTROL_PLANES"], engineInterval);
  return (
    <Page
      title="Control plane"
      about="The ioFog Controller that this node keeps running."
      status={controlPlane && <RuntimeStatus state={controlPlane.runtimeState} />}
      actions={
        controlPlane ? <DeleteControlPlane {...controlPlane} /> : <LinkButton to="/apply">Apply a manifest</LinkButton>
      }
    >
      {controlPlane?.lastError && (
        <Notice tone="bad" title="The Controller is not running as declared">
          {sentence(controlPlane.lastError)}
        </Notice>
      )}
      <Columns>
        <Column>
          {controlPlane && controlPlane.lastLog.length > 0 && (
            <Panel title="Log of the container that failed last">
              <Listing label="Log" text={controlPlane.lastLog.join("\n")} />
            </Panel>
          )}
          {controlPlane ? (
            <Manifest text={controlPlane.manifestYaml} />
          ) : (
            <Sheet>
              <Empty title="This node runs no ControlPlane">
                Apply a manifest of kind ControlPlane. The node starts the Controller's container, and brings it back
                when it stops.
              </Empty>
            </Sheet>
          )}
        </Column>
        <Column>
          {controlPlane && <Container {...controlPlane} />}
          <Engine {...containerEngine} />
        </Column>
      </Columns>
    </Page>
  );
}

function Container(plane: ControlPlane) {
  const { generation, activeGeneration, containerId } = plane;
  return (
    <Panel title="Container">
      <Facts
        of={{
          Name: plane.name,
          Node: plane.node,
          Image: <code>{plane.activeImage || plane.image}</code>,
          Id: containerId ? <Digest of={containerId} /> : <span className="soft">no container</span>,
          Since: <Ago time={plane.since} />,
          Restarts: plane.restartCount,
          Generation:
            activeGeneration === generation
              ? generation
              : `${generation} declared, ${activeGeneration || "none"} running`,
          "API port": <code>{plane.apiPort}</code>,
          "Console port": <code>{plane.consolePort}</code>,
          UUID: <code>{plane.controllerUuid}</code>,
        }}
      />
    </Panel>
  );
}

function Engine({ host, available, version, problem }: Answer["containerEngine"]) {
  const status = available ? <Status tone="good">available</Status> : <Status tone="warn">not available</Status>;
  return (
    <Panel title="Docker engine" aside={status}>
      <Facts of={{ Address: <code>{host}</code>, Version: version }} />
      {problem && <Padded>{sentence(problem)}</Padded>}
    </Panel>
  );
}

function DeleteControlPlane({ namespace, name, node, desiredState }: ControlPlane) {
  return (
    <Delete
      kind="ControlPlane"
      namespace={namespace}
      name={name}
      consequences={[
        `The Controller on ${node} stops, and its agents lose it.`,
        "Its container and its volumes are removed, with all data in them.",
      ]}
      unless={desiredState === "DELETED" && "It is being deleted."}
    />
  );
}
