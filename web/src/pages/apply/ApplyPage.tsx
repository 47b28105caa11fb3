import { Checkbox, Group, NativeSelect, TextInput } from "@mantine/core";
import { useBlocker } from "@tanstack/react-router";
import { lazy, Suspense, useEffect, useMemo, useRef, useState } from "react";
import { problemsOf } from "~/api/failure";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { useSession } from "~/api/session";
import { Loading } from "~/shell/fallbacks";
import { Action } from "~/ui/Action";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Panel, Sheet, Toolbar } from "~/ui/Panel";
import type { EditorHandle } from "./Editor";
import { OpenFiles } from "./OpenFiles";
import { Outcome, OutcomeFields, Refusal } from "./Outcome";

const Editor = lazy(() => import("./Editor"));

const ApplyMutation = graphql(
  `
  mutation Apply($content: String!, $dryRun: Boolean!, $reason: String!, $force: Boolean!, $node: String!, $prune: String!, $pruned: String!) {
    apply(files: [{ content: $content }], dryRun: $dryRun, reason: $reason, force: $force, node: $node, prune: $prune, pruned: $pruned) {
      ...OutcomeFields pruned
    }
  }
`,
  [OutcomeFields],
);

export function ApplyPage() {
  const [content, setContent] = useUnsentText();
  const [reason, setReason] = useState("");
  const [force, setForce] = useState(false);
  const { nodes } = useSession();
  const [node, setNode] = useState("");
  const [prune, setPrune] = useState("");
  const editor = useRef<EditorHandle>(null);
  const apply = useChange(ApplyMutation);
  const problems = useMemo(() => problemsOf(apply.error), [apply.error]);
  const goToLine = (line: number) => editor.current?.goToLine(line);

  // The text outlives a visit to another page, but not a reload.
  const stored = apply.variables?.content === content && apply.data?.apply.dryRun === false;
  useBlocker({ shouldBlockFn: () => false, enableBeforeUnload: !!content.trim() && !stored });

  // A result is about the text that was sent. Problems stay, to be worked through.
  const sent = apply.variables;
  const result =
    sent?.content === content && sent.force === force && sent.node === node && sent.prune === prune
      ? apply.data?.apply
      : undefined;
  const unlessEmpty = !content.trim() && "There is nothing to apply yet.";
  const unlessPreviewed = !result?.dryRun && "Preview the changes first.";
  const deletes = result?.changes.some(({ action }) => action === "DELETED");
  const sending = apply.isPending && (apply.variables.dryRun ? "preview" : "apply");

  return (
    <Page title="Apply" about="Stores every document, or none. It deletes only what you have it prune.">
      <Columns even>
        <Panel title="Documents" aside={<OpenFiles onRead={setContent} />}>
          <Suspense fallback={<Loading />}>
            <Editor ref={editor} label="YAML" value={content} onChange={setContent} problems={problems} />
          </Suspense>
          <Toolbar>
            <TextInput
              aria-label="Reason"
              placeholder="Reason, for the audit trail"
              value={reason}
              onChange={(event) => setReason(event.target.value)}
              flex="1 1 160px"
            />
            <TextInput
              aria-label="Labels to prune"
              placeholder="Prune by labels, such as repo=network"
              value={prune}
              onChange={({ target }) => setPrune(target.value)}
              flex="1 1 160px"
            />
            <Group gap={8}>
              {nodes.length > 1 && (
                <NativeSelect
                  aria-label="Node for a ControlPlane"
                  data={[{ value: "", label: "No node" }, ...nodes.map(({ name }) => name)]}
                  value={node}
                  onChange={({ target }) => setNode(target.value)}
                />
              )}
              <Checkbox label="Force" checked={force} onChange={({ target }) => setForce(target.checked)} />
              <Action
                unless={unlessEmpty}
                busy={sending === "preview"}
                onClick={() => apply.mutate({ content, reason, force, node, prune, pruned: "", dryRun: true })}
              >
                Preview
              </Action>
              <Action
                variant="filled"
                unless={unlessEmpty || unlessPreviewed}
                busy={sending === "apply"}
                onClick={() =>
                  apply.mutate({ content, reason, force, node, prune, pruned: result?.pruned ?? "", dryRun: false })
                }
              >
                {result?.changes.some(({ needsTwo }) => needsTwo)
                  ? "Ask for approval"
                  : deletes
                    ? "Apply and delete"
                    : "Apply"}
              </Action>
            </Group>
          </Toolbar>
        </Panel>
        <Column>
          {apply.error && <Refusal error={apply.error} onLine={goToLine} />}
          {result && <Outcome result={result} onLine={goToLine} />}
          {!apply.error && !result && (
            <Sheet>
              <Empty title="No preview yet">
                A preview shows what would change, with secrets masked, and stores nothing.
              </Empty>
            </Sheet>
          )}
        </Column>
      </Columns>
    </Page>
  );
}

// Unsent text outlives a visit to another page. It may hold secrets, so it stays out of the browser's storage.
let unsent = "";

function useUnsentText() {
  const [content, setContent] = useState(unsent);
  useEffect(() => {
    unsent = content;
  }, [content]);
  return [content, setContent] as const;
}
