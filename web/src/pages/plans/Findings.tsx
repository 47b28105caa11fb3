import { Link } from "@tanstack/react-router";
import { graphql, type ResultOf } from "~/api/graphql";
import { sentence } from "~/text/words";
import { Confirm } from "~/ui/Confirm";
import { Bullets, Notice } from "~/ui/Notice";
import { Manifest } from "~/ui/objects";
import { Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";

export const ProtectionFields = graphql(`
  fragment ProtectionFields on Protection {
    plan problems notes yaml applied approval rebuild
    sites { site found changes }
  }
`);

interface Props {
  protection: ResultOf<typeof ProtectionFields>;
  onApply: () => Promise<unknown>;
}

/** What the nodes have found on the database hosts, and what protecting them would change. */
export function Findings({ protection: { plan, sites, problems, notes, yaml, approval, rebuild }, onApply }: Props) {
  const consequences = [
    "Holdfast makes each of these changes, and adopts the primary. Clients keep their connections.",
    "From then on it may power a host off, to fail the database over.",
    ...rebuild.map((site, index) =>
      index === 0
        ? `Site ${site} gets a base backup.`
        : `Site ${site} gets one once you rebuild it on the plan's page.`,
    ),
  ];
  const apply = (
    <Confirm
      title={`Protect ${plan}?`}
      name={plan}
      verb="Protect"
      needs="ADMIN"
      variant="filled"
      unless={problems.length > 0 && "Mend what stands in the way first."}
      consequences={consequences}
      onConfirm={onApply}
    >
      Make these changes
    </Confirm>
  );
  return (
    <>
      {problems.length > 0 && (
        <Notice tone="bad" title="This stands in the way">
          <Bullets of={problems} />
        </Notice>
      )}
      {approval && (
        <Notice tone="warn" title="The plan takes two people">
          <Link to="/approvals/$id" params={{ id: approval }}>
            See the request
          </Link>
        </Notice>
      )}
      <Panel title="What would change" aside={apply}>
        <Rows>
          {sites.map(({ site, found, changes }) => (
            <Row key={site} title={`Site ${site} has ${found}`}>
              <Bullets of={changes.map(sentence)} />
            </Row>
          ))}
        </Rows>
      </Panel>
      {notes.length > 0 && (
        <Notice tone="warn" title="Good to know">
          <Bullets of={notes} />
        </Notice>
      )}
      {yaml && <Manifest title="The controllers and the plan" text={yaml} />}
    </>
  );
}
