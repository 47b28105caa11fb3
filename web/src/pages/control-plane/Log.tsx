import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { Copy, Listing } from "~/ui/Listing";
import { Empty, Panel } from "~/ui/Panel";
import { containerInterval } from "./status";

const LogQuery = graphql(`
  query ControlPlaneLog($node: String!) { controlPlaneLog(node: $node, tail: 200) { text } }
`);

export function Log({ node }: { node: string }) {
  const lines = useLive(LogQuery, { node }, ["CONTROL_PLANES"], containerInterval).controlPlaneLog;
  const text = lines.map((line) => line.text).join("\n");
  return (
    <Panel title="The last 200 lines, with secrets masked" aside={text && <Copy text={text} />}>
      {text ? <Listing label="Log" text={text} /> : <Empty title="No container has written anything" />}
    </Panel>
  );
}
