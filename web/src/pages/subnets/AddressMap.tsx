import { Modal, TextInput } from "@mantine/core";
import { useState } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { useMay } from "~/api/session";
import { type Answers, Questions } from "~/ui/Ask";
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
  const [chosen, setChosen] = useState<string>();
  const mayReserve = useMay();
  const totals = uses.map((use) => ({
    use,
    text: `${amount(cells.reduce((sum, cell) => sum + cell[use], 0))} ${use}`,
  }));
  const size = cells[0]?.size ?? 1;
  return (
    <Panel title="Map" aside={size > 1 && `${amount(size)} addresses to a square`}>
      <Padded>
        <figure
          aria-label={totals.map(({ text }) => text).join(", ")}
          className={classes.map}
          data-large={cells.length > 256 || undefined}
        >
          {cells.map((cell) => {
            const looks = {
              className: classes.cell,
              "data-use": stateOf(cell),
              onPointerEnter: () => setPointedAt(cell),
            };
            if (!mayReserve || cell.free === 0) return <span key={cell.first} {...looks} />;
            // A thousand stops would bury the keyboard, which has "New reservation".
            return (
              <button
                key={cell.first}
                {...looks}
                type="button"
                tabIndex={-1}
                aria-label={`Reserve ${cell.first}`}
                onClick={() => setChosen(cell.first)}
              />
            );
          })}
        </figure>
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
      {chosen && <Reserve {...subnet} address={chosen} close={() => setChosen(undefined)} />}
    </Panel>
  );
}

const ReserveMutation = graphql(`
  mutation Reserve($content: String!, $reason: String!) {
    apply(files: [{ content: $content }], version: "0", reason: $reason) { dryRun }
  }
`);

interface ReserveProps {
  namespace: string;
  /** The subnet's. */
  name: string;
  address: string;
  close: () => void;
}

function Reserve({ namespace, name: subnetRef, address, close }: ReserveProps) {
  const apply = useChange(ReserveMutation);
  function reserve({ text }: Answers) {
    const wantedAddress = text("address").trim();
    const name = text("name").trim() || `${subnetRef}-${wantedAddress.replaceAll(/[.:]+/g, "-").replace(/-$/, "")}`;
    const document = {
      apiVersion: "ipam.mirantis.com/v1alpha1",
      kind: "IPaddr",
      metadata: { namespace, name },
      spec: { subnetRef, wantedAddress },
    };
    return apply.mutateAsync({ content: JSON.stringify(document), reason: text("reason") });
  }
  return (
    <Modal opened onClose={close} title="Reserve an address">
      <Questions verb="Reserve" onSubmit={reserve} close={close}>
        <TextInput name="address" label="Address" defaultValue={address} required />
        <TextInput name="name" label="Name" placeholder="Default: from the address" data-autofocus />
        <TextInput name="reason" label="Reason" />
      </Questions>
    </Modal>
  );
}
