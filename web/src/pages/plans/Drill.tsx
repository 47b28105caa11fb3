import { useMutation } from "@tanstack/react-query";
import { graphql, type ResultOf } from "~/api/graphql";
import { request } from "~/api/request";
import { sentence, words } from "~/text/words";
import { Action } from "~/ui/Action";
import { Bullets, ErrorNotice } from "~/ui/Notice";
import { Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Status } from "~/ui/Status";
import { Table } from "~/ui/Table";
import { Clock } from "~/ui/Time";
import { bindingTone } from "./status";

export const DrillFields = graphql(`
  fragment DrillFields on Drill { sites { site steps blocked warnings } }
`);

const DrillQuery = graphql(
  `query Drill($id: ID!) { drill(id: $id) { time ...DrillFields observations { binding node state detail } } }`,
  [DrillFields],
);

/** What a failover to each site would do, by the leader's latest look at every binding. */
export function Drill({ plan, drill }: { plan: string; drill: ResultOf<typeof DrillFields> }) {
  const look = useMutation({ mutationFn: (_shown: typeof drill) => request(DrillQuery, { id: plan }) });
  // A drill on request stands until the leader's own verdict changes.
  const asked = look.variables === drill;
  const fresh = asked ? look.data?.drill : undefined;
  // Once someone has asked, the leader's older verdict no longer answers them.
  const sites = asked ? (fresh?.sites ?? []) : drill.sites;
  const aside = (
    <>
      {fresh && <Clock time={fresh.time} />}
      <Action needs="VIEWER" local busy={look.isPending} onClick={() => look.mutate(drill)}>
        Drill now
      </Action>
    </>
  );
  return (
    <Panel title="Could it fail over now?" aside={aside}>
      <Rows>
        {sites.map(({ site, steps, blocked, warnings }) => (
          <Row
            key={site}
            tone={blocked ? "bad" : warnings.length > 0 ? "warn" : "good"}
            title={`To site ${site}: ${blocked ? "no" : "yes"}`}
          >
            <Bullets of={steps} />
            {blocked && sentence(blocked)}
            <Bullets of={warnings.map((warning) => sentence(`Afterwards ${warning}`))} />
          </Row>
        ))}
      </Rows>
      <ErrorNotice error={asked ? look.error : null} />
      <Table
        label="Observations"
        columns={[
          { title: "Binding", cell: ({ binding }) => binding },
          { title: "From node", cell: ({ node }) => node },
          { title: "State", cell: ({ state }) => <Status tone={bindingTone(state)}>{words(state)}</Status> },
          { title: "Detail", cell: ({ detail }) => detail },
        ]}
        rows={fresh?.observations ?? []}
        keyOf={({ binding, node }) => `${binding} ${node}`}
        empty={null}
      />
    </Panel>
  );
}
