import { graphql } from "~/api/graphql";
import { useFresh } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Action } from "~/ui/Action";
import { ErrorNotice } from "~/ui/Notice";
import { Empty, Panel } from "~/ui/Panel";
import { Prose } from "~/ui/Prose";
import { Row, Rows } from "~/ui/Rows";
import { resultTones, worstFirst } from "../controllers/status";

const DoctorQuery = graphql(`query Doctor { doctor { node findings { check result detail remedy } } }`);

/** What `holdfast doctor` finds on the node that serves this page. */
export function Doctor() {
  const { data, error, isFetching, refetch } = useFresh(DoctorQuery, {}, { topics: ["NODES"] });
  const again = (
    <Action needs="VIEWER" local busy={isFetching} onClick={() => void refetch()}>
      Check again
    </Action>
  );
  return (
    <Panel title={data ? `Doctor, on node ${data.doctor.node}` : "Doctor"} aside={again}>
      <ErrorNotice error={error} />
      {!data && !error && <Empty title="Checking…" />}
      <Rows>
        {data?.doctor.findings.toSorted(worstFirst).map(({ check, result, detail, remedy }) => (
          <Row key={check + detail} tone={resultTones[result]} title={sentence(detail)} aside={`${check}: ${result}`}>
            {remedy && <Prose>{sentence(remedy)}</Prose>}
          </Row>
        ))}
      </Rows>
    </Panel>
  );
}
