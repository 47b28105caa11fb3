import { Button, FileButton, Group, TextInput } from "@mantine/core";
import { useLocation } from "@tanstack/react-router";
import { lazy, Suspense, useEffect, useMemo, useRef, useState } from "react";
import { problemsOf } from "~/api/failure";
import { graphql } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Loading } from "~/shell/fallbacks";
import { Action } from "~/ui/Action";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Panel, Sheet, Toolbar } from "~/ui/Panel";
import type { EditorHandle } from "./Editor";
import { Outcome, OutcomeFields, Refusal } from "./Outcome";

const Editor = lazy(() => import("./Editor"));

const ApplyMutation = graphql(
  `
  mutation Apply($content: String!, $dryRun: Boolean!, $reason: String!) {
    apply(files: [{ content: $content }], dryRun: $dryRun, reason: $reason) { ...OutcomeFields }
  }
`,
  [OutcomeFields],
);

export function ApplyPage() {
  const [content, setContent] = useDraft();
  const [reason, setReason] = useState("");
  const editor = useRef<EditorHandle>(null);
  const apply = useChange(ApplyMutation);
  const problems = useMemo(() => problemsOf(apply.error), [apply.error]);
  const goToLine = (line: number) => editor.current?.goToLine(line);

  // A result is about the text that was sent. Problems stay, to be worked through.
  const result = apply.variables?.content === content ? apply.data?.apply : undefined;
  const unlessEmpty = !content.trim() && "There is nothing to apply yet.";
  const unlessPreviewed = !result?.dryRun && "Preview the changes first.";
  const sending = apply.isPending && (apply.variables.dryRun ? "preview" : "apply");

  return (
    <Page title="Apply" about="Stores every document, or none. It never deletes.">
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
            <Group gap={8}>
              <Action
                unless={unlessEmpty}
                busy={sending === "preview"}
                onClick={() => apply.mutate({ content, reason, dryRun: true })}
              >
                Preview
              </Action>
              <Action
                variant="filled"
                unless={unlessEmpty || unlessPreviewed}
                busy={sending === "apply"}
                onClick={() => apply.mutate({ content, reason, dryRun: false })}
              >
                {result?.changes.some(({ needsTwo }) => needsTwo) ? "Ask for approval" : "Apply"}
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

// A draft outlives a visit to another page. It may hold secrets, so it stays out of the browser's storage.
let draft = "";

function useDraft() {
  const manifest = useLocation({ select: ({ state }) => state.manifest });
  const [content, setContent] = useState(manifest ?? draft);
  useEffect(() => {
    draft = content;
  }, [content]);
  return [content, setContent] as const;
}

function OpenFiles({ onRead }: { onRead: (content: string) => void }) {
  const reset = useRef<() => void>(null);
  async function read(files: File[]) {
    const texts = await Promise.all(files.map((file) => file.text()));
    if (texts.length > 0) onRead(texts.join("\n---\n"));
    reset.current?.(); // or choosing the same file again would do nothing
  }
  return (
    <FileButton
      multiple
      accept=".yaml,.yml,.json"
      onChange={read}
      resetRef={reset}
      inputProps={{ "aria-label": "Files" }}
    >
      {(props) => (
        <Button {...props} variant="subtle" h={26} px={8}>
          Open files…
        </Button>
      )}
    </FileButton>
  );
}
