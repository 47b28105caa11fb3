// Hosts as a spreadsheet, in and out.

import { Button, FileInput, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { graphql, type Schema } from "~/api/graphql";
import { useChange } from "~/api/hooks";
import { request } from "~/api/request";
import { Action } from "~/ui/Action";
import { saveFile, toFileInput } from "~/ui/files";
import { ErrorNotice } from "~/ui/Notice";
import { Column, Columns, Page } from "~/ui/Page";
import { Empty, Padded, Panel, Sheet, Toolbar } from "~/ui/Panel";
import { Outcome, OutcomeFields, Refusal } from "../apply/Outcome";

const ImportMutation = graphql(
  `
  mutation ImportHosts($file: FileInput!, $namespace: String!, $dryRun: Boolean!) {
    importHosts(file: $file, namespace: $namespace, dryRun: $dryRun) { ...OutcomeFields }
  }
`,
  [OutcomeFields],
);

export function ImportPage() {
  const [file, setFile] = useState<Schema<"FileInput">>();
  const [namespace, setNamespace] = useState("default");
  const send = useChange(ImportMutation);
  const result =
    send.variables?.file === file && send.variables?.namespace === namespace ? send.data?.importHosts : undefined;
  const go = (dryRun: boolean) => file && send.mutate({ file, namespace, dryRun });
  return (
    <Page title="Import hosts" about="Takes in hosts, their NICs and the addresses that they have now, all or none.">
      <Columns even>
        <Panel title="Spreadsheet">
          <Padded>
            <FileInput
              label="CSV file"
              description="A row for each NIC, with the columns host, nic and mac, and perhaps primary, address and label:KEY."
              placeholder="Choose a file"
              accept=".csv,.tsv,.txt"
              onChange={async (chosen) => setFile(chosen ? await toFileInput(chosen) : undefined)}
            />
            <TextInput
              mt={12}
              label="Namespace"
              description="For the rows that name none."
              value={namespace}
              onChange={({ target }) => setNamespace(target.value)}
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

const ExportQuery = graphql(`query ExportHosts($filter: HostFilter) { exportHosts(filter: $filter) }`);

export function Export({ filter }: { filter: Schema<"HostFilter"> }) {
  const save = useMutation({
    mutationFn: async () => saveFile("hosts.csv", (await request(ExportQuery, { filter })).exportHosts),
  });
  return (
    <>
      <Button loading={save.isPending} onClick={() => save.mutate()}>
        Export CSV
      </Button>
      <ErrorNotice error={save.error} />
    </>
  );
}
