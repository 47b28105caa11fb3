import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { useMay } from "~/api/session";
import { LinkButton } from "~/ui/LinkButton";
import { Panel, Toolbar } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import classes from "./GetStarted.module.css";
import type { Overview } from "./overview";

interface Job {
  title: string;
  steps: { link: ReactNode; help: string; done?: boolean }[];
}

const form = (kind: string, label: string) => (
  <Link to="/edit/$kind" params={{ kind }}>
    {label}
  </Link>
);

function jobsOf({ nodes, subnets, l2Templates }: Overview): Job[] {
  return [
    {
      title: "Protect a database",
      steps: [
        {
          link: <Link to="/cluster">Invite two more nodes</Link>,
          help: "One runs on each database host, and a third votes from another site.",
          done: nodes.length >= 3,
        },
        {
          link: (
            <Link to="/access" search={{ view: "secrets" }}>
              Store the BMCs' password
            </Link>
          ),
          help: "Set it as a secret on each node, so that any of them can fence.",
        },
        {
          link: <Link to="/protect">Inspect and protect</Link>,
          help: "Name each site's fence, and read what would change before it does.",
        },
      ],
    },
    {
      title: "Take over hosts",
      steps: [
        {
          link: form("Subnet", "Add a subnet"),
          help: "Or import them all in the last step.",
          done: subnets.length > 0,
        },
        {
          link: form("L2Template", "Write a template"),
          help: "Each host's netplan file is made from it.",
          done: l2Templates.length > 0,
        },
        {
          link: <Link to="/hosts/import">Import the hosts</Link>,
          help: "From a spreadsheet, NetBox, MAAS or phpIPAM. They keep their addresses.",
        },
      ],
    },
    {
      title: "Run the Controller",
      steps: [
        {
          link: (
            <Link to="/control-plane" search={{ view: "images" }}>
              Get its image
            </Link>
          ),
          help: "Add a registry or load a file, unless the image is public.",
        },
        {
          link: form("ControlPlane", "Declare a ControlPlane"),
          help: "This node starts the ioFog Controller, and brings it back when it stops.",
        },
      ],
    },
  ];
}

/** The three first jobs. It stays until one of them is done. */
export function GetStarted({ overview }: { overview: Overview }) {
  if (!useMay()) return null;
  return (
    <Panel title="Get started">
      <ul className={classes.starts}>
        {jobsOf(overview).map(({ title, steps }) => (
          <li key={title}>
            <h3>{title}</h3>
            <ol aria-label={title}>
              {steps.map(({ link, help, done }) => (
                <li key={help}>
                  {link} {done && <Status tone="good">done</Status>}
                  <p className="soft">{help}</p>
                </li>
              ))}
            </ol>
          </li>
        ))}
      </ul>
      <Toolbar>
        <span className="soft">
          To watch a failover first, run <code>holdfast demo</code>.
        </span>
        <LinkButton to="/apply" variant="filled">
          Apply your YAML
        </LinkButton>
      </Toolbar>
    </Panel>
  );
}
