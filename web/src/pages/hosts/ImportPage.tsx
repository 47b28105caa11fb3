import { FileInput, TextInput } from "@mantine/core";
import { useRef, useState } from "react";
import { graphql, type Schema } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { Action } from "~/ui/Action";
import { toFileInput } from "~/ui/files";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Padded, Panel, Sheet, Toolbar } from "~/ui/Panel";
import { Outcome, OutcomeFields, Refusal } from "../apply/Outcome";
import { type Chosen, ColumnPicker, mappingOf } from "./ColumnPicker";

const ImportMutation = graphql(
  `
  mutation ImportHosts($file: FileInput!, $namespace: String!, $mapping: [String!]!, $dryRun: Boolean!) {
    importHosts(file: $file, namespace: $namespace, mapping: $mapping, dryRun: $dryRun) { ...OutcomeFields }
  }
`,
  [OutcomeFields],
);

export function ImportPage() {
  const [file, setFile] = useState<Schema<"FileInput">>();
  const [namespace, setNamespace] = useState("default");
  const [fileKey, setFileKey] = useState(0);
  const [chosen, setChosen] = useState<Chosen>({});
  const [picked, setPicked] = useState<File | null>(null);
  const resetInput = useRef<() => void>(null);
  const send = useChange(ImportMutation);
  const result = send.data?.importHosts;
  const go = (dryRun: boolean) => file && send.mutate({ file, namespace, mapping: mappingOf(chosen), dryRun });
  async function open(next: File | null) {
    if (!next) return;
    setPicked(next);
    setFile(await toFileInput(next));
    resetInput.current?.(); // or choosing the file again, once it is corrected, would do nothing
    setFileKey(Date.now());
    setChosen({});
    send.reset();
  }
  return (
    <Page title="Import hosts" about="Takes in subnets, hosts and the addresses that they have now, all or none.">
      <Columns even>
        <Column>
          <Panel title="Source">
            <Padded>
              <FileInput
                label="File"
                description="A CSV or Excel file with a row for each NIC, or an export of NetBox, MAAS or phpIPAM as it comes."
                placeholder="Choose a file"
                accept=".csv,.tsv,.txt,.xlsx,.xls,.json"
                value={picked}
                resetRef={resetInput}
                onChange={open}
              />
              <TextInput
                mt={12}
                label="Namespace"
                description="For the rows that name none."
                value={namespace}
                onChange={({ target }) => {
                  setNamespace(target.value);
                  send.reset();
                }}
              />
            </Padded>
            <Toolbar>
              <Action
                unless={!file && "Choose a file first."}
                busy={send.isPending && send.variables.dryRun}
                onClick={() => go(true)}
              >
                Preview
              </Action>
              <Action
                variant="filled"
                unless={!result?.dryRun && "Preview the changes first."}
                busy={send.isPending && !send.variables.dryRun}
                onClick={() => go(false)}
              >
                Import
              </Action>
            </Toolbar>
          </Panel>
          {file && (
            <ColumnPicker
              key={fileKey}
              file={file}
              fileKey={fileKey}
              chosen={chosen}
              onChange={(next) => {
                setChosen(next);
                send.reset();
              }}
            />
          )}
        </Column>
        <Column>
          {send.error && <Refusal error={send.error} />}
          {result && <Outcome result={result} />}
          {!send.error && !result && (
            <Sheet>
              <Empty title="No preview yet">A preview shows what would change, and stores nothing.</Empty>
            </Sheet>
          )}
        </Column>
      </Columns>
    </Page>
  );
}
