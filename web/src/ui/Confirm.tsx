import { Button, Group, Modal, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Role } from "~/api/session";
import { Action, type ActionProps } from "./Action";
import { type Answers, withAnswers } from "./Ask";
import { Bullets, ErrorNotice, Notice } from "./Notice";

interface Step {
  /** The question, such as "Fail shop over to site b?". */
  title: string;
  /** What it will stop, and what else follows. */
  consequences: readonly string[];
  /** The name of the thing at stake, which the person must type. */
  name: string;
  /** The words on the button that does it. */
  verb: string;
  needs?: Role;
  local?: boolean;
  /** Why it cannot be done now. The dialog stays open, since this can change while someone reads it. */
  unless?: string | false;
  /** What else to weigh, and inputs, each with a name, for what else it needs. */
  fields?: ReactNode;
  /** Each try from one dialog has the same request id. */
  onConfirm: (answers: Answers, requestId: string) => Promise<unknown>;
}

interface Props extends Step {
  children: ReactNode;
  variant?: ActionProps["variant"];
}

/** The one way to a dangerous step: a button whose dialog says what will stop, and asks for the name. */
export function Confirm({ children, variant = "caution", ...step }: Props) {
  const [opened, setOpened] = useState(false);
  const close = () => setOpened(false);
  return (
    <>
      <Action
        variant={variant}
        needs={step.needs}
        local={step.local}
        unless={step.unless}
        onClick={() => setOpened(true)}
      >
        {children}
      </Action>
      <Modal opened={opened} onClose={close} title={step.title} closeOnClickOutside={false}>
        <Question step={step} close={close} />
      </Modal>
    </>
  );
}

function Question({ step, close }: { step: Step; close: () => void }) {
  // The page is live. If what will happen changes, the name that was typed for the old step does not count.
  const shown = step.consequences.join("\n");
  const [answer, setAnswer] = useState({ to: shown, typed: "" });
  const typed = answer.to === shown ? answer.typed : "";
  const [requestId] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const attempt = useMutation({
    mutationFn: (answers: Answers) => step.onConfirm(answers, requestId),
    onSuccess: close,
  });
  const unless = step.unless || (typed.trim() !== step.name && `Type ${step.name} first.`);
  return (
    <form onSubmit={withAnswers(attempt.mutate)}>
      <Stack>
        <Notice tone="warn" title="What will happen">
          <Bullets of={step.consequences} />
        </Notice>
        {step.fields}
        <TextInput
          label={
            <>
              Type <code>{step.name}</code> to confirm
            </>
          }
          value={typed}
          onChange={(event) => setAnswer({ to: shown, typed: event.target.value })}
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          data-autofocus
        />
        <ErrorNotice error={attempt.error} />
        <Group justify="end" gap={8}>
          <Button onClick={close}>Cancel</Button>
          <Action
            submit
            variant="danger"
            needs={step.needs}
            local={step.local}
            unless={unless}
            busy={attempt.isPending || attempt.isSuccess}
          >
            {step.verb}
          </Action>
        </Group>
      </Stack>
    </form>
  );
}
