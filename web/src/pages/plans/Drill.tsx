import { graphql, type ResultOf } from "~/api/graphql";
import { sentence } from "~/text/words";
import { Bullets } from "~/ui/Notice";
import { Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";

export const DrillFields = graphql(`
  fragment DrillFields on Drill { sites { site steps blocked } }
`);

/** What a failover to each site would do, by the leader's latest look at every binding. */
export function Drill({ drill }: { drill: ResultOf<typeof DrillFields> }) {
  return (
    <Panel title="Could it fail over now?">
      <Rows>
        {drill.sites.map(({ site, steps, blocked }) => (
          <Row key={site} tone={blocked ? "warn" : "good"} title={`To site ${site}: ${blocked ? "no" : "yes"}`}>
            <Bullets of={steps} />
            {blocked && sentence(blocked)}
          </Row>
        ))}
      </Rows>
    </Panel>
  );
}
