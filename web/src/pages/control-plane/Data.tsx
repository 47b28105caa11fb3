import { FileInput, PasswordInput } from "@mantine/core";
import { useState } from "react";
import { refresh } from "~/api/cache";
import { Failure } from "~/api/failure";
import { exchange } from "~/api/request";
import { type Answers, Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { saveFile } from "~/ui/files";
import { Reason, useRequestPage } from "~/ui/objects";
import { Padded, Panel, Toolbar } from "~/ui/Panel";

interface Target {
  node: string;
  name: string;
  unless: string | false;
}

/** Backups of the Controller's database. They go by REST, since one may be too large for GraphQL. */
export function Data({ node, name, isHere }: { node: string; name: string; isHere: boolean }) {
  const target = { node, name, unless: !isHere && `Open the console of node ${node} for this.` };
  return (
    <Panel title="Its database">
      <Padded>A backup is an encrypted copy of the Controller's own database, as it stood at one moment.</Padded>
      <Toolbar>
        <BackUp {...target} />
        <Restore {...target} />
      </Toolbar>
    </Panel>
  );
}

function BackUp({ node, name, unless }: Target) {
  async function download({ text }: Answers) {
    if (text("passphrase") !== text("again")) throw new Failure("INVALID_ARGUMENT", "the two passphrases differ");
    const path = `/api/v1/controlplane/backup?${new URLSearchParams({ node })}`;
    const backup = await exchange(path, { passphrase: text("passphrase") }, (response) => response.blob());
    saveFile(`${name}-${new Date().toISOString().slice(0, 10)}.backup`, backup);
    return undefined;
  }
  return (
    <Ask label="Back up" title={`Back up ${name}`} verb="Download" needs="ADMIN" unless={unless} onSubmit={download}>
      <PasswordInput
        name="passphrase"
        label="Passphrase"
        description="12 characters or more. Nobody can restore the backup without it."
        autoComplete="new-password"
        required
        data-autofocus
      />
      <PasswordInput name="again" label="The same again" autoComplete="new-password" required />
    </Ask>
  );
}

function Restore({ node, name, unless }: Target) {
  const [backup, setBackup] = useState<File | null>(null);
  const openRequest = useRequestPage();
  async function upload({ text }: Answers) {
    if (!backup) throw new Failure("INVALID_ARGUMENT", "choose the backup's file");
    const form = new FormData();
    form.append("passphrase", text("passphrase"));
    form.append("backup", backup);
    const path = `/api/v1/controlplane/restore?${new URLSearchParams({ node, reason: text("reason") })}`;
    const { approval = "" } = await exchange<{ approval?: string }>(path, form, (response) => response.json());
    void refresh();
    await openRequest({ approval });
  }
  return (
    <Confirm
      title={`Restore the database of ${name}?`}
      name={name}
      verb="Restore"
      needs="ADMIN"
      unless={unless}
      consequences={[
        "The Controller loses what it has stored since the backup, and is down while its container is replaced.",
        "If it does not answer with the backup, the present database comes back.",
      ]}
      fields={
        <>
          <FileInput label="Backup" value={backup} onChange={setBackup} required />
          <PasswordInput name="passphrase" label="Passphrase" autoComplete="off" required />
          <Reason />
        </>
      }
      onConfirm={upload}
    >
      Restore
    </Confirm>
  );
}
