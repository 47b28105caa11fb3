import { Checkbox, Group, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { graphql } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { Within } from "~/api/session";
import { list, sentence } from "~/text/words";
import { Action } from "~/ui/Action";
import { Bullets, ErrorNotice, Notice } from "~/ui/Notice";
import { Padded } from "~/ui/Panel";

const RejectMutation = graphql(`
  mutation Reject($id: ID!, $comment: String!) {
    reject(id: $id, comment: $comment) { id }
  }
`);

const WithdrawMutation = graphql(`
  mutation Withdraw($id: ID!, $comment: String!) {
    withdraw(id: $id, comment: $comment) { id }
  }
`);

const StandingQuery = graphql(`
  query Standing($id: ID!) {
    approval(id: $id) { required approvers objection own decidable }
  }
`);

interface Props {
  /** Identifies the change that is on screen. */
  digest: string;
  risks: readonly string[];
  /** The id of the request whose approvals are counted. */
  request: string;
  verb?: string;
  onApprove: (consent: { acceptRisk: boolean; comment: string }) => Promise<unknown>;
  /** For a change that is more than one request. Otherwise Reject closes that request. */
  onReject?: (comment: string) => Promise<unknown>;
}

/** Approve and Reject, below the change that they are about. */
export function Decide({ digest, risks, request, verb = "Approve", onApprove, onReject }: Props) {
  const standing = useLive(StandingQuery, { id: request }, ["APPROVALS", "ACCESS"]).approval;
  // Both hold a digest: the page is live, and a tick given to one change must not carry over to the next.
  const [read, setRead] = useState(digest);
  const [accepted, setAccepted] = useState<string>();
  const [comment, setComment] = useState("");
  const [opened] = useState(digest);
  const acceptRisk = accepted === digest;

  const approve = useMutation({ mutationFn: () => onApprove({ acceptRisk, comment }) });
  const reject = useChange(RejectMutation);
  const withdraw = useChange(WithdrawMutation);
  const withdraws = standing?.own && !onReject;
  const close = useMutation({
    mutationFn: () => onReject?.(comment) ?? (withdraws ? withdraw : reject).mutateAsync({ id: request, comment }),
  });
  const unread = read !== digest && "Read the new change first.";

  return (
    <Padded>
      {opened !== digest && (
        <Notice tone="warn" title="This change was replaced while it was on your screen">
          <Checkbox label="I have read the new one" checked={!unread} onChange={() => setRead(unread ? digest : "")} />
        </Notice>
      )}
      {standing && standing.required > 1 && (
        <Notice tone="quiet" title={`${standing.approvers.length} of ${standing.required} approvals`}>
          {standing.approvers.length > 0 && `Approved by ${list(standing.approvers)}. `}
          {standing.objection ? sentence(standing.objection) : "Yours would count."}
        </Notice>
      )}
      {risks.length > 0 && (
        <Notice tone="bad" title="High risk">
          <Bullets of={risks.map(sentence)} />
          <Checkbox
            mt={6}
            label="I accept the risk"
            checked={acceptRisk}
            onChange={() => setAccepted(acceptRisk ? undefined : digest)}
          />
        </Notice>
      )}
      <ErrorNotice error={approve.submittedAt > close.submittedAt ? approve.error : close.error} />
      <Within value={() => !!standing?.decidable}>
        <Group gap={8} justify="end">
          <TextInput
            aria-label="Comment"
            placeholder="Comment, for the audit trail"
            value={comment}
            onChange={(event) => setComment(event.target.value)}
            flex="1 1 240px"
          />
          <Action unless={unread} busy={close.isPending} onClick={() => close.mutate()}>
            {withdraws ? "Withdraw" : "Reject"}
          </Action>
          <Action
            variant="filled"
            unless={
              (standing?.objection && sentence(standing.objection)) ||
              unread ||
              (risks.length > 0 && !acceptRisk && "Accept the risk first.")
            }
            busy={approve.isPending}
            onClick={() => approve.mutate()}
          >
            {verb}
          </Action>
        </Group>
      </Within>
    </Padded>
  );
}
