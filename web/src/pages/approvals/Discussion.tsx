import { Group, TextInput } from "@mantine/core";
import { useState } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Within } from "~/api/session";
import { words } from "~/text/words";
import { Action } from "~/ui/Action";
import { ErrorNotice } from "~/ui/Notice";
import { Padded, Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Ago } from "~/ui/Time";

export const DiscussionFields = graphql(`
  fragment DiscussionFields on Approval {
    id state decidable
    decisions { by at verdict comment }
    comments { by at text }
  }
`);

const CommentMutation = graphql(`
  mutation Comment($id: ID!, $text: String!) {
    comment(id: $id, text: $text) { id }
  }
`);

/** All that has been said of a request, in order. */
export function Discussion({ id, state, decidable, decisions, comments }: ResultOf<typeof DiscussionFields>) {
  const [text, setText] = useState("");
  const comment = useChange(CommentMutation);
  const said = [
    ...decisions.map(({ by, at, verdict, comment }) => ({
      at,
      title: `${by} ${verdict === "WITHDRAWN" ? "withdrew it" : words(verdict)}`,
      text: comment,
    })),
    ...comments.map(({ by, at, text }) => ({ at, title: `${by} commented`, text })),
  ].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  if (said.length === 0 && state !== "PENDING") return null;

  return (
    <Panel title="Decisions and comments">
      {said.length > 0 && (
        <Rows>
          {said.map(({ at, title, text }) => (
            <Row key={title + at} title={title} aside={<Ago time={at} />}>
              {text}
            </Row>
          ))}
        </Rows>
      )}
      {state === "PENDING" && (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            comment.mutate({ id, text }, { onSuccess: () => setText("") });
          }}
        >
          <Padded>
            <ErrorNotice error={comment.error} />
            <Group gap={8} wrap="nowrap">
              <TextInput
                aria-label="Question or remark"
                placeholder="Ask, without deciding"
                value={text}
                onChange={(event) => setText(event.target.value)}
                flex={1}
              />
              <Within value={() => decidable}>
                <Action submit unless={!text.trim() && "Write something first."} busy={comment.isPending}>
                  Post
                </Action>
              </Within>
            </Group>
          </Padded>
        </form>
      )}
    </Panel>
  );
}
