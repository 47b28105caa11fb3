import type { ReactNode } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { words } from "~/text/words";
import { Prose } from "~/ui/Prose";
import { Mark, Status } from "~/ui/Status";
import { ControllerLink } from "../controllers/ControllerLink";
import classes from "./Diagram.module.css";
import { Replication, ReplicationFields } from "./Replication";
import { bindingTone, SiteStatus } from "./status";

export const DiagramFields = graphql(
  `
  fragment DiagramFields on Plan {
    sites {
      site instance state neverPromote priority notFollowing
      bindings { id label role controller resource required class state detail }
    }
    services { id label state pointsAt }
    ...ReplicationFields
  }
`,
  [ReplicationFields],
);

type Plan = ResultOf<typeof DiagramFields>;
type Site = Plan["sites"][number];

interface Props {
  plan: Plan;
  /** What can be done at a site. Without it, each site is its name and state alone. */
  actions?: (site: Site) => ReactNode;
}

/** A plan's services, wired to the site that each points at, and the way that its data flows. */
export function Diagram({ plan, actions }: Props) {
  const { services, sites } = plan;
  return (
    <div className={classes.diagram} data-full={actions && true}>
      {services.length > 0 && (
        <>
          <ul className={classes.services} aria-label="Services">
            {services.map(({ id, label, state, pointsAt }) => (
              <li key={id}>
                <p>
                  <Mark tone={bindingTone(state)} /> <strong>{label || id}</strong>{" "}
                  <span className="soft">{pointsAt ? `points at site ${pointsAt}` : words(state)}</span>
                </p>
              </li>
            ))}
          </ul>
          <Wires services={services} sites={sites} />
        </>
      )}
      <div className={classes.sites}>
        {sites.map((site) => (
          <SiteCard key={site.site} site={site} actions={actions} />
        ))}
      </div>
      <Replication plan={plan} />
    </div>
  );
}

function Wires({ services, sites }: Pick<Plan, "services" | "sites">) {
  const centre = (index: number, all: readonly unknown[]) => (100 * (index + 0.5)) / all.length;
  const wires = services.flatMap((service, from) =>
    sites.map(({ site }, to) => ({
      key: `${service.id} ${site}`,
      path: `M${centre(from, services)} 0 V${100 * ((from + 1) / (services.length + 1))} H${centre(to, sites)} V100`,
      live: service.pointsAt === site,
    })),
  );
  const liveOnTop = wires.toSorted((a, b) => Number(a.live) - Number(b.live));
  return (
    <svg className={classes.wires} viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      {liveOnTop.map(({ key, path, live }) => (
        <path key={key} d={path} data-live={live || undefined} />
      ))}
    </svg>
  );
}

function SiteCard({ site, actions }: { site: Site; actions: Props["actions"] }) {
  const head = (
    <div className={classes.head}>
      <p>
        <strong>Site {site.site}</strong> <span className="soft">{site.instance}</span>
      </p>
      <SiteStatus state={site.state} />
    </div>
  );
  if (!actions) {
    return (
      <div className={classes.site} data-state={site.state}>
        {head}
      </div>
    );
  }
  const traits = [
    site.neverPromote && "It is never promoted.",
    site.priority !== 0 && `Its priority is ${site.priority}.`,
    site.notFollowing && "It has not followed the present owner.",
  ].filter(Boolean);
  return (
    <section className={classes.site} data-state={site.state} aria-label={`Site ${site.site}`}>
      {head}
      {traits.length > 0 && <p className={classes.traits}>{traits.join(" ")}</p>}
      <ul className={classes.bindings}>
        {site.bindings.map((binding) => (
          <Binding key={binding.id} binding={binding} />
        ))}
      </ul>
      <div className={classes.actions}>{actions(site)}</div>
    </section>
  );
}

function Binding({ binding }: { binding: Site["bindings"][number] }) {
  const { id, label, role, controller, state, detail, required } = binding;
  const tone = bindingTone(state);
  const what = role === "fence" ? `${required ? "required" : "secondary"} ${binding.class} fence` : role;
  return (
    <li>
      <span>{label || id}</span>
      <Status tone={tone}>{words(state)}</Status>
      <p>
        {what}, by <ControllerLink id={controller} />
      </p>
      {detail && (tone === "warn" || tone === "bad") && (
        <p data-tone={tone}>
          <Prose>{detail}</Prose>
        </p>
      )}
    </li>
  );
}
