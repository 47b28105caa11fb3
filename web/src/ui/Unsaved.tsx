import { Button, Group, Modal, Stack } from "@mantine/core";
import { useBlocker } from "@tanstack/react-router";

/** Asks before someone leaves a page whose edits are not stored. `edited` is asked at that moment. */
export function Unsaved({ edited }: { edited: () => boolean }) {
  const { status, proceed, reset } = useBlocker({
    shouldBlockFn: ({ current, next }) => current.pathname !== next.pathname && edited(),
    enableBeforeUnload: edited,
    withResolver: true,
  });
  return (
    <Modal opened={status === "blocked"} onClose={() => reset?.()} title="Leave without saving?">
      <Stack>
        <p>What you have entered here is not stored, and would be lost.</p>
        <Group justify="end" gap={8}>
          <Button onClick={proceed}>Discard it</Button>
          <Button variant="filled" onClick={reset} data-autofocus>
            Stay
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
