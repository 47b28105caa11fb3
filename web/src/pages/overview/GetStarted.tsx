import { Group } from "@mantine/core";
import { New } from "~/ui/kinds";
import { LinkButton } from "~/ui/LinkButton";
import { Command } from "~/ui/Listing";
import { Panel, Toolbar } from "~/ui/Panel";
import classes from "./GetStarted.module.css";

const starts = [
  {
    title: "Keep a Controller running",
    declare:
      "Declare a ControlPlane. This node starts the ioFog Controller's container, and brings it back when it stops.",
    kinds: ["ControlPlane"],
    command: "holdfast apply -f examples/controlplane.yaml",
  },
  {
    title: "Give hosts their networks",
    declare:
      "Declare subnets, a template and hosts. Each host gets addresses and a netplan file. Later changes wait for approval.",
    kinds: ["Subnet", "L2Template", "IpamHost"],
    command: "holdfast apply -f examples/rack",
  },
  {
    title: "Fail over between sites",
    declare:
      "Declare controllers and a plan. A failover fences the old site, and verifies that, before it promotes the new one.",
    kinds: ["Controller", "AvailabilityPlan"],
    command: "holdfast demo",
  },
];

export function GetStarted() {
  return (
    <Panel title="Get started">
      <ul className={classes.starts}>
        {starts.map(({ title, declare, kinds, command }) => (
          <li key={title}>
            <h3>{title}</h3>
            <p className="soft">{declare}</p>
            <Group gap={8}>
              {kinds.map((kind) => (
                <New key={kind} kind={kind} />
              ))}
            </Group>
            <p>
              <Command>{command}</Command>
            </p>
          </li>
        ))}
      </ul>
      <Toolbar>
        <span className="soft">Nothing is declared yet. The examples come with Holdfast's source.</span>
        <LinkButton to="/apply" variant="filled">
          Apply your YAML
        </LinkButton>
      </Toolbar>
    </Panel>
  );
}
