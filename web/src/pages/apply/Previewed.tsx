import { Button, Group, Modal, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { ResultOf } from "~/api/graphql";
import { Action } from "~/ui/Action";
import { type Answers, withAnswers } from "~/ui/Ask";
import { Outcome, type OutcomeFields, Refusal } from "./Outcome";

type Result = ResultOf<typeof OutcomeFields>;

interface Props {
  /** The words on the button that opens it, and on the one that goes ahead. */
  verb: string;
  title: string;
  unless?: string | false;
  /** Inputs, each with a name. */
  children: ReactNode;
  send: (answers: Answers, dryRun: boolean) => Promise<Result>;
  onDone?: (answers: Answers, result: Result) => void;
}

/** A button whose dialog asks for a few things, shows what would follow from them, and only then goes ahead. */
export function Previewed({ title, unless, ...step }: Props) {
  const [opened, setOpened] = useState(false);
  const close = () => setOpened(false);
  return (
    <>
      <Action unless={unless} onClick={() => setOpened(true)}>
        {step.verb}
      </Action>
      <Modal opened={opened} onClose={close} title={title} size="xl" closeOnClickOutside={false}>
        <Steps {...step} close={close} />
      </Modal>
    </>
  );
}

function Steps({ verb, children, send, onDone, close }: Omit<Props, "title"> & { close: () => void }) {
  const preview = useMutation({ mutationFn: (answers: Answers) => send(answers, true) });
  const commit = useMutation({
    mutationFn: async (answers: Answers) => {
      const result = await send(answers, false);
      onDone?.(answers, result);
    },
    onSuccess: close,
  });
  const error = preview.error ?? commit.error;
  return (
    <form onSubmit={withAnswers(preview.mutate)} onChange={() => preview.reset()}>
      <Stack>
        {children}
        <Group justify="end" gap={8}>
          <Button onClick={close}>Cancel</Button>
          <Action submit busy={preview.isPending}>
            Preview
          </Action>
          <Action
            variant="filled"
            unless={!preview.data && "Preview the changes first."}
            busy={commit.isPending}
            onClick={() => preview.variables && commit.mutate(preview.variables)}
          >
            {verb}
          </Action>
        </Group>
        {error && <Refusal error={error} />}
        {preview.data && <Outcome result={preview.data} />}
      </Stack>
    </form>
  );
}
