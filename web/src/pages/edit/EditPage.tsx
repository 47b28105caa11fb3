import { Button, Group, NativeSelect, TextInput } from "@mantine/core";
import { useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { lazy, Suspense, useMemo, useRef, useState } from "react";
import { found, problemsOf } from "~/api/failure";
import { graphql } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { useSession, Within } from "~/api/session";
import { read, textOf, valueAt, write } from "~/forms/document";
import { Fields } from "~/forms/Fields";
import { FormContext } from "~/forms/form";
import { type FieldSchema, KnownQuery } from "~/forms/schema";
import { Loading } from "~/shell/fallbacks";
import { Action } from "~/ui/Action";
import { kinds, pageOf, scopeOf } from "~/ui/kinds";
import { Notice } from "~/ui/Notice";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Padded, Sheet, Toolbar } from "~/ui/Panel";
import { Tabs } from "~/ui/Tabs";
import { Unsaved } from "~/ui/Unsaved";
import type { EditorHandle } from "../apply/Editor";
import { Outcome, OutcomeFields, Refusal } from "../apply/Outcome";
import classes from "./EditPage.module.css";
import { TemplateTrial } from "./TemplateTrial";
import { editViews } from "./views";

const Editor = lazy(() => import("../apply/Editor"));

const EditQuery = graphql(`
  query Edit($kind: String!, $object: ObjectInput!, $exists: Boolean!) {
    schema(kind: $kind)
    editable(object: $object) @include(if: $exists) { manifest version }
  }
`);

const SaveMutation = graphql(
  `
  mutation Save($content: String!, $version: String!, $node: String!, $reason: String!, $dryRun: Boolean!, $force: Boolean!) {
    apply(files: [{ content: $content }], version: $version, node: $node, reason: $reason, dryRun: $dryRun, force: $force) {
      ...OutcomeFields
    }
  }
`,
  [OutcomeFields],
);

export default function EditPage() {
  const { kind } = useParams({ from: "/console/edit/$kind" });
  const { namespace = "", name = "", node = "" } = useSearch({ from: "/console/edit/$kind" });
  const about = found(kinds[kind] ?? null);
  const object = { kind, namespace, name, node };
  const answer = useLive(EditQuery, { kind, object, exists: !!name }, [about.topic]);
  const schema = answer.schema as FieldSchema;
  const stored = name ? found(answer.editable ?? null) : { manifest: blank(schema, about.starter), version: "0" };
  return (
    <Page title={name ? `Edit ${about.noun} ${name}` : `New ${about.noun}`}>
      <Within value={scopeOf(object)}>
        <ObjectForm key={JSON.stringify(object)} {...{ object, schema, stored }} />
      </Within>
    </Page>
  );
}

function blank({ properties = {} }: FieldSchema, starter = ""): string {
  return `${["apiVersion", "kind"].flatMap((key) => (properties[key] ? `${key}: ${properties[key].const}\n` : [])).join("")}${starter}`;
}

interface Props {
  object: { kind: string; name: string; node: string };
  schema: FieldSchema;
  stored: { manifest: string; version: string };
}

const names = ["metadata.name", "metadata.namespace", "config.id", "spec.id"];

function ObjectForm({ object: { kind, name, node: storedAt }, schema, stored }: Props) {
  const { view = "form" } = useSearch({ from: "/console/edit/$kind" });
  const known = useLive(KnownQuery, {}, ["NODES", "PLANS", "HOSTS", "CONTROL_PLANES"]);
  const { nodes } = useSession();
  // Until the first edit the form follows what is stored. From then on it keeps the version that it began from.
  const [edited, setEdited] = useState<Props["stored"]>();
  const { manifest: content, version } = edited ?? stored;
  const edit = (change: (text: string) => string) =>
    setEdited((old = stored) => ({ ...old, manifest: change(old.manifest) }));
  const { value: root, problem } = useMemo(() => read(content), [content]);
  const storedRoot = useMemo(() => read(stored.manifest).value, [stored.manifest]);
  const [reason, setReason] = useState("");
  const [node, setNode] = useState(storedAt || (nodes.find(({ self }) => self)?.name ?? ""));
  const editor = useRef<EditorHandle>(null);
  const saved = useRef<string>(null);
  const navigate = useNavigate();
  const save = useChange(SaveMutation);
  const problems = useMemo(() => problemsOf(save.error), [save.error]);

  const sent = save.variables;
  const result = sent?.content === content && sent.node === node ? save.data?.apply : undefined;
  const send = (dryRun: boolean, force = false) =>
    save.mutate(
      { content, version, node, reason, dryRun, force },
      {
        onSuccess({ apply }) {
          if (dryRun) return;
          saved.current = content;
          if (!apply.approval) void navigate(pageOf(apply.changes[0]));
        },
      },
    );
  async function goToLine(line: number) {
    await navigate({ to: ".", search: (search) => ({ ...search, view: "yaml" }), resetScroll: false });
    editor.current?.goToLine(line);
  }
  const needs = kinds[kind]?.needs;
  return (
    <Columns even>
      <Unsaved edited={() => content !== stored.manifest && content !== saved.current} />
      <Sheet>
        <Toolbar>
          <Tabs label="Views of the document" param="view" choices={editViews} chosen={view} />
          {kind === "ControlPlane" && !name && nodes.length > 1 && (
            <NativeSelect
              aria-label="Node"
              data={nodes.map(({ name }) => name)}
              value={node}
              onChange={({ target }) => setNode(target.value)}
            />
          )}
        </Toolbar>
        <div hidden={view !== "yaml"}>
          <Suspense fallback={<Loading />}>
            <Editor
              ref={editor}
              label="YAML"
              value={content}
              onChange={(text) => text !== content && edit(() => text)}
              problems={problems}
            />
          </Suspense>
        </div>
        {view === "form" && (
          <Padded>
            {problem ? (
              <Notice tone="warn" title="The form cannot show this until the YAML is mended">
                {problem}
              </Notice>
            ) : (
              <FormContext
                value={{
                  root,
                  storedRoot,
                  known,
                  problems: result?.warnings ?? problems,
                  locked: name ? names : [],
                  set: (path, value) => edit((text) => write(text, path, value)),
                }}
              >
                <Fields schema={schema} path={[]} />
              </FormContext>
            )}
          </Padded>
        )}
      </Sheet>
      <div className={classes.side}>
        <Column>
          {version !== stored.version && !save.isPending && !(result && !result.dryRun) && (
            <Notice tone="warn" title="Somebody has changed this since you began">
              <p>Yours can no longer be saved. Copy from it what you want to keep, and begin again from theirs.</p>
              <div>
                <Button onClick={() => setEdited(undefined)}>Discard mine</Button>
              </div>
            </Notice>
          )}
          <Sheet>
            <Toolbar>
              <TextInput
                aria-label="Reason"
                placeholder="Reason, for the audit trail"
                value={reason}
                onChange={({ target }) => setReason(target.value)}
                flex="1 1 160px"
              />
              <Group gap={8}>
                {kind === "Controller" && (
                  <Action needs={needs} busy={save.isPending && sent?.force} onClick={() => send(true, true)}>
                    Test connection
                  </Action>
                )}
                <Action needs={needs} busy={save.isPending && sent?.dryRun && !sent.force} onClick={() => send(true)}>
                  Preview
                </Action>
                <Action
                  variant="filled"
                  needs={needs}
                  unless={!result?.dryRun && "Preview the changes first."}
                  busy={save.isPending && !sent?.dryRun}
                  onClick={() => send(false)}
                >
                  {result?.changes.some(({ needsTwo }) => needsTwo) ? "Ask for approval" : "Save"}
                </Action>
              </Group>
            </Toolbar>
            {!save.error && !result && (
              <Empty title="No preview yet">A preview shows what would change, with secrets masked.</Empty>
            )}
          </Sheet>
          {save.error && <Refusal error={save.error} onLine={goToLine} />}
          {result && sent?.force && textOf(valueAt(root, ["config", "enabled"])) !== "false" && (
            <Notice tone="good" title="It answers, and accepts the credentials" />
          )}
          {result && <Outcome result={result} onLine={goToLine} />}
          {kind === "L2Template" && <TemplateTrial content={content} root={root} />}
        </Column>
      </div>
    </Columns>
  );
}
