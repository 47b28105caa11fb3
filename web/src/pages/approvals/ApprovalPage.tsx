import { Link, useParams } from "@tanstack/react-router";
import { found } from "~/api/failure";
import { graphql } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Diff, DiffSize } from "~/ui/Diff";
import { Digest, Facts } from "~/ui/Facts";
import { Bullets, Notice } from "~/ui/Notice";
import { Column, Columns, Page } from "~/ui/Page";
import { Padded, Panel } from "~/ui/Panel";
import { Exact } from "~/ui/Time";
import { HostLink } from "../hosts/HostLink";
import { PlanLink } from "../plans/PlanLink";
import { restsOnJudgement } from "../plans/requests";
import { Decide } from "./Decide";
import { Discussion, DiscussionFields } from "./Discussion";
import { Evidence } from "./Evidence";
import { ApprovalStatus } from "./status";

const ApprovalQuery = graphql(
  `
  query Approval($id: ID!) {
    approval(id: $id) {
      kind subject digest summary diff risks reason required requestedBy requestedAt expiresAt closedAt
      ...DiscussionFields
    }
  }
`,
  [DiscussionFields],
);

const ApproveMutation = graphql(`
  mutation Approve($id: ID!, $acceptRisk: Boolean!, $comment: String!) {
    approve(id: $id, acceptRisk: $acceptRisk, comment: $comment) { id }
  }
`);

function Subject({ kind, subject }: { kind: string; subject: string }) {
  const [first, plan] = subject.split(" ");
  if (first === "AvailabilityPlan" && plan && restsOnJudgement(kind)) return <PlanLink id={plan} />;
  return kind === "netplan" && subject.includes("/") ? <HostLink id={subject} /> : subject;
}

export function ApprovalPage() {
  const { id } = useParams({ from: "/console/approvals/$id" });
  const approval = found(useLive(ApprovalQuery, { id }, ["APPROVALS"]).approval);
  const approve = useChange(ApproveMutation);
  const { kind, subject, digest, diff, risks, state } = approval;
  const judged = restsOnJudgement(kind);
  return (
    <Page
      title={approval.summary}
      parent={<Link to="/approvals">Approvals</Link>}
      status={<ApprovalStatus state={state} />}
    >
      {state === "SUPERSEDED" && (
        <Notice tone="quiet" title="What this would have done has changed">
          <p>
            It can no longer be approved. A request that took its place is among{" "}
            <Link to="/approvals">those waiting</Link>.
          </p>
        </Notice>
      )}
      <Columns>
        <Panel title={judged ? "Evidence, as it stands now" : "Change"} aside={diff && <DiffSize diff={diff} />}>
          {judged && <Evidence kind={kind} subject={subject} />}
          {diff && <Diff label="Diff" diff={diff} />}
          {state === "PENDING" && (
            <Decide
              digest={digest}
              risks={risks}
              request={id}
              onApprove={(consent) => approve.mutateAsync({ id, ...consent })}
            />
          )}
          {state !== "PENDING" && risks.length > 0 && (
            <Padded>
              <strong>High risk</strong>
              <Bullets of={risks.map(sentence)} />
            </Padded>
          )}
        </Panel>
        <Column>
          <Panel title="Request">
            <Facts
              of={{
                Kind: kind,
                For: <Subject kind={kind} subject={subject} />,
                "Asked by": approval.requestedBy,
                Reason: approval.reason,
                Takes: approval.required > 1 ? "two people" : "one person",
                Asked: <Exact time={approval.requestedAt} />,
                Expires: state === "PENDING" && approval.expiresAt && <Exact time={approval.expiresAt} />,
                Closed: approval.closedAt && <Exact time={approval.closedAt} />,
                Digest: !judged && <Digest of={digest} />,
              }}
            />
          </Panel>
          <Discussion {...approval} />
        </Column>
      </Columns>
    </Page>
  );
}
