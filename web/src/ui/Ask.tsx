import { Button, Group, Modal, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, type SyntheticEvent, useState } from "react";
import type { Role } from "~/api/session";
import { Action, type ActionProps } from "./Action";
import { ErrorNotice } from "./Notice";

/** What was typed, by each input's name. */
export interface Answers {
  text: (name: string) => string;
  number: (name: string) => number;
  ticked: (name: string) => boolean;
}

interface Step {
  /** The words on the button that sends it. */
  verb: string;
  needs?: Role;
  local?: boolean;
  /** Inputs, each with a name. */
  children?: ReactNode;
  /** It may return something to show in their place, such as a token that is given out once. */
  onSubmit: (answers: Answers) => Promise<{ show: ReactNode } | undefined | object>;
}

interface Props extends Step, Pick<ActionProps, "variant" | "unless"> {
  /** The words on the button that opens it. */
  label: string;
  title?: string;
}

/** A button whose dialog asks for a few things. A dangerous step takes a Confirm instead. */
export function Ask({ label, title = label, variant, unless, ...step }: Props) {
  const [opened, setOpened] = useState(false);
  const close = () => setOpened(false);
  return (
    <>
      <Action variant={variant} needs={step.needs} local={step.local} unless={unless} onClick={() => setOpened(true)}>
        {label}
      </Action>
      <Modal opened={opened} onClose={close} title={title} closeOnClickOutside={false}>
        <Questions {...step} close={close} />
      </Modal>
    </>
  );
}

/** Handles a dialog's form. The event stops here, since a dialog may stand within another form. */
export function withAnswers(send: (answers: Answers) => void) {
  return (event: SyntheticEvent<HTMLFormElement>) => {
    event.preventDefault();
    event.stopPropagation();
    const data = new FormData(event.currentTarget);
    const text = (name: string) => String(data.get(name) ?? "");
    send({ text, number: (name) => Number(text(name)), ticked: (name) => data.has(name) });
  };
}

/** The inside of the dialog, for one that something other than a button opens. */
export function Questions({ verb, needs, local, children, onSubmit, close }: Step & { close: () => void }) {
  const attempt = useMutation({
    mutationFn: async (answers: Answers) => {
      const outcome = await onSubmit(answers);
      return outcome && "show" in outcome ? outcome.show : null;
    },
    onSuccess: (shown) => shown || close(),
  });
  if (attempt.data) {
    return (
      <Stack>
        {attempt.data}
        <Group justify="end">
          <Button onClick={close}>Done</Button>
        </Group>
      </Stack>
    );
  }
  return (
    <form onSubmit={withAnswers(attempt.mutate)}>
      <Stack>
        {children}
        <ErrorNotice error={attempt.error} />
        <Group justify="end" gap={8}>
          <Button onClick={close}>Cancel</Button>
          <Action submit variant="filled" needs={needs} local={local} busy={attempt.isPending || attempt.isSuccess}>
            {verb}
          </Action>
        </Group>
      </Stack>
    </form>
  );
}
