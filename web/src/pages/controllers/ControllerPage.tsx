import { Link, useNavigate, useParams } from "@tanstack/react-router";
import { found } from "~/api/failure";
import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { Within } from "~/api/session";
import { list, sentence } from "~/text/words";
import { Facts } from "~/ui/Facts";
import { Edit } from "~/ui/kinds";
import { Notice } from "~/ui/Notice";
import { Delete, Manifest } from "~/ui/objects";
import { Column, Columns, Page } from "~/ui/Page";
import { Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { PlanLinks } from "../plans/PlanLink";
import { Check } from "./Check";
import { ControllerStatus } from "./status";

const ControllerQuery = graphql(`
  query Controller($id: ID!) {
    controller(id: $id) {
      category type site reach state reason plans yaml
      capabilities { id roles class }
    }
  }
`);

export function ControllerPage() {
  const { id } = useParams({ from: "/console/controllers/$id" });
  const controller = found(useLive(ControllerQuery, { id }, ["PLANS"]).controller);
  const { state, reason, plans, capabilities } = controller;
  const navigate = useNavigate();
  return (
    <Page
      title={id}
      parent={<Link to="/controllers">Controllers</Link>}
      status={<ControllerStatus state={state} />}
      actions={
        <>
          <Edit kind="Controller" name={id} />
          <Delete
            kind="Controller"
            name={id}
            needs="ADMIN"
            consequences={["Holdfast stops calling this controller, and no plan can name it."]}
            unless={plans.length > 0 && `It is used by ${list(plans)}.`}
            onDeleted={() => navigate({ to: "/controllers" })}
          />
        </>
      }
    >
      {state === "FAILING" && <Notice tone="bad" title={sentence(reason)} />}
      <Columns>
        <Column>
          <Manifest title="Configuration" text={controller.yaml} />
          <Within value={(area) => plans.some((plan) => area.plans.includes(plan))}>
            <Check id={id} />
          </Within>
        </Column>
        <Column>
          <Panel title="Details">
            <Facts
              of={{
                Type: controller.type,
                Category: controller.category,
                Site: controller.site,
                Reach: list(controller.reach),
                "Used by": <PlanLinks ids={plans} />,
              }}
            />
          </Panel>
          {capabilities.length > 0 && (
            <Panel title="Capabilities">
              <Rows>
                {capabilities.map((capability) => (
                  <Row
                    key={capability.id}
                    title={capability.id}
                    aside={`${capability.class} ${list(capability.roles)}`}
                  />
                ))}
              </Rows>
            </Panel>
          )}
        </Column>
      </Columns>
    </Page>
  );
}
