import { Button, Modal, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { graphql } from "~/api/graphql";
import { request } from "~/api/request";
import { count, sentence } from "~/text/words";
import { Copy } from "~/ui/Listing";
import { ErrorNotice, Notice } from "~/ui/Notice";

const VerifyQuery = graphql(`
  query VerifyAudit {
    verifyAudit { intact problem records head }
  }
`);

/** Checks the trail's chain of hashes, and shows the verdict. */
export function Verify() {
  const check = useMutation({ mutationFn: () => request(VerifyQuery, {}) });
  const verdict = check.data?.verifyAudit;
  return (
    <>
      <Button loading={check.isPending} onClick={() => check.mutate()}>
        Verify
      </Button>
      <Modal opened={check.isSuccess || check.isError} onClose={check.reset} title="The chain of hashes">
        <Stack>
          <ErrorNotice error={check.error} />
          {verdict?.intact === false && (
            <Notice tone="bad" title="The trail is not intact">
              {sentence(verdict.problem)}
            </Notice>
          )}
          {verdict?.intact && (
            <>
              <Notice tone="good" title={`The trail is intact: ${count(verdict.records, "record")}`}>
                Keep its head somewhere else, to prove later that nothing before it was rewritten.
              </Notice>
              <code style={{ overflowWrap: "anywhere" }}>{verdict.head}</code>
              <Copy text={verdict.head} />
            </>
          )}
        </Stack>
      </Modal>
    </>
  );
}
