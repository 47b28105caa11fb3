import { graphql, type ResultOf } from "~/api/graphql";
import { words } from "~/text/words";
import type { Tone } from "~/ui/Status";
import classes from "./Diagram.module.css";
import { bindingTone } from "./status";

export const ReplicationFields = graphql(`
  fragment ReplicationFields on Plan {
    owner synchronous
    quorum { among }
    sites { site state notFollowing bindings { role state } }
  }
`);

type Plan = ResultOf<typeof ReplicationFields>;

/** An arrow from the owner to each site that keeps a copy of its data. */
export function Replication({ plan }: { plan: Plan }) {
  const { owner, sites } = plan;
  const warm = sites.filter(
    ({ site, bindings }) => site !== owner && bindings.some(({ role }) => role === "readiness"),
  );
  if (!owner || warm.length === 0) return null;
  return (
    <ul className={classes.replication} aria-label="Replication">
      {warm.map((site) => {
        const { tone, text } = describe(site, plan);
        return (
          <li key={site.site} data-tone={tone}>
            <strong>{owner}</strong> <span>{text}</span> <strong>{site.site}</strong>
          </li>
        );
      })}
    </ul>
  );
}

function describe(site: Plan["sites"][number], { synchronous, quorum }: Plan): { tone: Tone; text: string } {
  if (site.state === "FENCED" || site.state === "FENCING") return { tone: "quiet", text: "no replication" };
  if (site.notFollowing) return { tone: "warn", text: "not followed by" };
  const unready = site.bindings.find(({ role, state }) => role === "readiness" && state !== "READY");
  if (unready) return { tone: bindingTone(unready.state), text: `replication ${words(unready.state)}` };
  if (synchronous.includes(site.site)) return { tone: "good", text: "replicates synchronously to" };
  return { tone: "good", text: quorum?.among.includes(site.site) ? "replicates by quorum to" : "replicates to" };
}
