import { Progress } from "@mantine/core";
import { Link, useSearch } from "@tanstack/react-router";
import { Suspense } from "react";
import { graphql, type ResultOf, type Schema } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { useSession } from "~/api/session";
import { Loading } from "~/shell/fallbacks";
import { sentence } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Digest, Facts } from "~/ui/Facts";
import { Edit, New } from "~/ui/kinds";
import { Listing } from "~/ui/Listing";
import { Notice } from "~/ui/Notice";
import { Delete, Manifest, useRequestPage } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Padded, Panel, Sheet } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Status } from "~/ui/Status";
import { Tabs } from "~/ui/Tabs";
import { Ago, Exact } from "~/ui/Time";
import { Data } from "./Data";
import { Fog } from "./Fog";
import { Images } from "./Images";
import { Log } from "./Log";
import { Revisions } from "./Revisions";
import { containerInterval, RuntimeStatus } from "./status";

export const controlPlaneViews = {
  manifest: "Manifest",
  log: "Log",
  revisions: "Revisions",
  provisioning: "Provisioning",
  images: "Images",
};

const ControlPlanesQuery = graphql(`
  query ControlPlanes {
    controlPlanes {
      controllerUuid node namespace name image manifestYaml desiredState runtimeState since lastError lastLog
      containerId restartCount apiPort consolePort generation activeGeneration activeImage stage pullPercent held
      activeImageId lastRepair { time reason } certificateExpiresAt certificateWarning
    }
    containerEngine { host available version problem }
  }
`);

type Answer = ResultOf<typeof ControlPlanesQuery>;
type ControlPlane = Answer["controlPlanes"][number];

export function ControlPlanePage() {
  const { view = "manifest", node: chosen } = useSearch({ from: "/console/control-plane" });
  const { controlPlanes, containerEngine } = useLive(ControlPlanesQuery, {}, ["CONTROL_PLANES"], containerInterval);
  const { nodes } = useSession();
  const here = nodes.find(({ self }) => self)?.name ?? "";
  const node = chosen ?? (controlPlanes.find(({ node }) => node === here) ?? controlPlanes[0])?.node ?? here;
  const plane = controlPlanes.find((plane) => plane.node === node);
  return (
    <Page
      title="Control plane"
      about={`The ioFog Controller that node ${node} keeps running.`}
      status={plane && <RuntimeStatus state={plane.runtimeState} />}
      actions={plane ? <Actions {...plane} /> : <New kind="ControlPlane" filled />}
    >
      {plane && <Remarks {...plane} />}
      <Tabs label="Views of the control plane" param="view" choices={controlPlaneViews} chosen={view} />
      <Columns>
        <Column>
          <Suspense fallback={<Loading />}>
            {view === "provisioning" ? (
              <Fog node={node} isHere={node === here} running={plane?.runtimeState === "RUNNING"} />
            ) : view === "images" ? (
              <Images node={here} engineAvailable={containerEngine.available} />
            ) : plane ? (
              <View view={view} plane={plane} />
            ) : (
              <Sheet>
                <Empty title="This node runs no ControlPlane">
                  Give it one. The node starts the Controller's container, and brings it back when it stops.
                </Empty>
              </Sheet>
            )}
          </Suspense>
        </Column>
        <Column>
          {plane && <Container {...plane} />}
          {plane && <Data node={node} name={plane.name} isHere={node === here} />}
          {plane && controlPlanes.length < nodes.length && (
            <div>
              <New kind="ControlPlane" />
            </div>
          )}
          <Elsewhere planes={controlPlanes.filter((other) => other !== plane)} />
          {node === here && <Engine {...containerEngine} />}
        </Column>
      </Columns>
    </Page>
  );
}

function View({ view, plane }: { view: "manifest" | "log" | "revisions"; plane: ControlPlane }) {
  if (view === "log") return <Log node={plane.node} />;
  if (view === "revisions") return <Revisions node={plane.node} name={plane.name} />;
  return (
    <>
      {plane.lastLog.length > 0 && (
        <Panel title="Log of the container that failed last">
          <Listing label="Log" text={plane.lastLog.join("\n")} />
        </Panel>
      )}
      <Manifest text={plane.manifestYaml} />
    </>
  );
}

const stages: Record<Schema<"ControlPlaneStage">, string> = {
  AT_REST: "",
  PERSISTING: "Step 1 of 4: taking the manifest in",
  PULLING: "Step 2 of 4: pulling the image",
  CREATING: "Step 3 of 4: stopping the old container, and copying its volumes",
  STARTING: "Step 4 of 4: waiting for the Controller to answer",
};

function Remarks({ stage, pullPercent, lastError, held, certificateWarning }: ControlPlane) {
  return (
    <>
      {stage !== "AT_REST" && (
        <Notice tone="busy" title={stages[stage]}>
          {stage === "PULLING" && <Progress aria-label="Pulled" value={pullPercent} color="var(--accent)" mt={6} />}
        </Notice>
      )}
      {lastError && (
        <Notice tone="bad" title="The Controller is not running as declared">
          {sentence(lastError)}
        </Notice>
      )}
      {certificateWarning && <Notice tone="warn" title={sentence(certificateWarning)} />}
      {held && (
        <Notice tone="quiet" title="It may not start here">
          {sentence(held)}
        </Notice>
      )}
    </>
  );
}

function Container(plane: ControlPlane) {
  const { generation, activeGeneration, containerId, activeImageId, lastRepair, certificateExpiresAt } = plane;
  return (
    <Panel title="Container">
      <Facts
        of={{
          Name: plane.name,
          Node: plane.node,
          Image: <code>{plane.activeImage || plane.image}</code>,
          "Image id": activeImageId && <Digest of={activeImageId} />,
          Id: containerId ? <Digest of={containerId} /> : <span className="soft">no container</span>,
          Since: <Ago time={plane.since} />,
          Restarts: plane.restartCount,
          "Last repair": lastRepair && (
            <>
              <Ago time={lastRepair.time} />: {lastRepair.reason}
            </>
          ),
          "Certificate expires": certificateExpiresAt && <Exact time={certificateExpiresAt} />,
          Generation:
            activeGeneration === generation
              ? generation
              : `${generation} declared, ${activeGeneration || "none"} running`,
          "API port": plane.apiPort > 0 && <code>{plane.apiPort}</code>,
          "Console port": plane.consolePort > 0 && <code>{plane.consolePort}</code>,
          UUID: <code>{plane.controllerUuid}</code>,
        }}
      />
    </Panel>
  );
}

function Elsewhere({ planes }: { planes: ControlPlane[] }) {
  if (planes.length === 0) return null;
  return (
    <Panel title="On other nodes">
      <Rows>
        {planes.map(({ node, name, runtimeState }) => (
          <Row
            key={node}
            title={
              <Link to="/control-plane" search={{ node }}>
                {name} on {node}
              </Link>
            }
            aside={<RuntimeStatus state={runtimeState} />}
          />
        ))}
      </Rows>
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

const RestartMutation = graphql(`
  mutation Restart($node: String!, $pull: Boolean!) { restartControlPlane(node: $node, pull: $pull) { approval } }
`);

function Actions({ namespace, name, node, desiredState, stage }: ControlPlane) {
  const restart = useChange(RestartMutation);
  const openRequest = useRequestPage();
  const deleting = desiredState === "DELETED" && "It is being deleted.";
  const down = `The Controller on ${node} is down until its new container answers. Its volumes stay.`;
  return (
    <>
      <Edit kind="ControlPlane" {...{ namespace, name, node }} />
      {[false, true].map((pull) => {
        const verb = pull ? "Pull and restart" : "Restart";
        return (
          <Confirm
            key={verb}
            variant="default"
            title={`${verb} ${name}?`}
            name={name}
            verb={verb}
            consequences={pull ? [down, "If the image that is pulled never answers, the old one comes back."] : [down]}
            unless={deleting || (stage !== "AT_REST" && !restart.isPending && "A change is under way.")}
            onConfirm={async () => openRequest((await restart.mutateAsync({ node, pull })).restartControlPlane)}
          >
            {verb}
          </Confirm>
        );
      })}
      <Delete
        kind="ControlPlane"
        {...{ namespace, name, node }}
        consequences={[
          `The Controller on ${node} stops, and its agents lose it.`,
          "Its container and its volumes are removed, with all data in them.",
        ]}
        unless={deleting}
      />
    </>
  );
}
