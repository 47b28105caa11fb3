import { Panel } from "~/ui/Panel";
import { Status } from "~/ui/Status";
import classes from "./Interfaces.module.css";
import { layers } from "./links";

const tones = { added: "good", removed: "bad", changed: "warn" } as const;

/** A host's NICs, and the bonds, VLANs and bridges on them, from the wire downwards. */
export default function Interfaces({ effective, candidate }: { effective: string; candidate?: string }) {
  const rows = layers(effective, candidate);
  const places = new Map(
    rows.flatMap((row, y) => row.map(({ name }, x) => [name, { x: (100 * (x + 0.5)) / row.length, y }] as const)),
  );
  const widest = Math.max(...rows.map((row) => row.length));
  const wires = rows
    .flat()
    .flatMap(({ name, lower, change }) =>
      lower.map((from) => ({ from: places.get(from), to: places.get(name), change, key: `${from} ${name}` })),
    );
  return (
    <Panel title="Interfaces" aside={candidate && "With the candidate's changes marked"}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <figure className={classes.frame} tabIndex={0} aria-label="Diagram of the interfaces">
        <div className={classes.diagram} style={{ minWidth: widest * 140 }}>
          <svg viewBox={`0 0 100 ${rows.length}`} preserveAspectRatio="none" aria-hidden="true">
            {wires.map(
              ({ key, from, to, change }) =>
                from &&
                to && (
                  <path
                    key={key}
                    d={`M${from.x} ${from.y + 0.5} V${to.y} H${to.x} V${to.y + 0.5}`}
                    data-change={change}
                  />
                ),
            )}
          </svg>
          {rows.map((row) => (
            <ul key={row[0]?.name}>
              {row.map(({ name, kind, lower, facts, change }) => (
                <li key={name} aria-label={`${kind} ${name}${lower.length > 0 ? ` on ${lower.join(" and ")}` : ""}`}>
                  <div data-tone={change && tones[change]}>
                    <p>
                      <strong>{name}</strong> <span className="soft">{kind}</span>
                    </p>
                    {facts.map((fact) => (
                      <code key={fact}>{fact}</code>
                    ))}
                    {change && <Status tone={tones[change]}>{change}</Status>}
                  </div>
                </li>
              ))}
            </ul>
          ))}
        </div>
      </figure>
    </Panel>
  );
}
