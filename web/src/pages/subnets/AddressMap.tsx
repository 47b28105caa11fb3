import { useState } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { Padded, Panel } from "~/ui/Panel";
import classes from "./AddressMap.module.css";

const MapQuery = graphql(`
  query AddressMap($namespace: String!, $name: String!) {
    addressMap(namespace: $namespace, name: $name) { first size used reserved free holder }
  }
`);

type Cell = ResultOf<typeof MapQuery>["addressMap"][number];

const uses = ["used", "reserved", "free"] as const;
const amount = (count: number) => count.toLocaleString("en", { notation: count < 1e9 ? "standard" : "scientific" });
const stateOf = (cell: Cell) => uses.find((use) => cell[use] > 0);

function describe(cell: Cell): string {
  if (cell.size === 1) return `${cell.first}: ${cell.holder || (cell.free ? "free" : "not given out")}`;
  return `${amount(cell.size)} from ${cell.first}: ${uses.map((use) => `${amount(cell[use])} ${use}`).join(", ")}`;
}

/** A subnet's network, a square to an address or to a block of them. The table below it says the same in words. */
export function AddressMap(subnet: { namespace: string; name: string }) {
  const cells = useLive(MapQuery, subnet, ["HOSTS"]).addressMap;
  const [pointedAt, setPointedAt] = useState<Cell>();
  const totals = uses.map((use) => ({
    use,
    text: `${amount(cells.reduce((sum, cell) => sum + cell[use], 0))} ${use}`,
  }));
  const size = cells[0]?.size ?? 1;
  return (
    <Panel title="Map" aside={size > 1 && `${amount(size)} addresses to a square`}>
      <Padded>
        <div
          role="img"
          aria-label={totals.map(({ text }) => text).join(", ")}
          className={classes.map}
          data-large={cells.length > 256 || undefined}
        >
          {cells.map((cell) => (
            <span
              key={cell.first}
              className={classes.cell}
              data-use={stateOf(cell)}
              onPointerEnter={() => setPointedAt(cell)}
            />
          ))}
        </div>
        <div className={classes.legend}>
          {totals.map(({ use, text }) => (
            <span key={use}>
              <span className={classes.cell} data-use={use} /> {text}
            </span>
          ))}
          <span>
            <span className={classes.cell} /> not given out
          </span>
          <code>{pointedAt && describe(pointedAt)}</code>
        </div>
      </Padded>
    </Panel>
  );
}
