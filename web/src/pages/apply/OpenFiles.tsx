import { Button, FileButton } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { graphql } from "~/api/graphql";
import { request } from "~/api/request";
import { toFileInput } from "~/ui/files";
import { ErrorNotice } from "~/ui/Notice";

const FileTextQuery = graphql(`query FileText($file: FileInput!) { fileText(file: $file) }`);

async function textOf(file: File): Promise<string> {
  const answer = await request(FileTextQuery, { file: await toFileInput(file) });
  return answer.fileText;
}

/** Lets the user choose files, and hands over their text as one YAML stream. */
export function OpenFiles({ onRead }: { onRead: (content: string) => void }) {
  const reset = useRef<() => void>(null);
  const open = useMutation({
    mutationFn: async (files: File[]) => {
      // One at a time, so that a folder of files does not run into the node's limit on requests at once.
      const texts: string[] = [];
      for (const file of files) texts.push(await textOf(file));
      return texts;
    },
    onSuccess: (texts) => {
      if (texts.length > 0) onRead(texts.join("\n---\n"));
    },
    onSettled: () => reset.current?.(), // or choosing the same file again would do nothing
  });
  return (
    <>
      <ErrorNotice error={open.error} />
      <FileButton
        multiple
        accept=".yaml,.yml,.json"
        onChange={(files) => open.mutate(files)}
        resetRef={reset}
        inputProps={{ "aria-label": "Files" }}
      >
        {(props) => (
          <Button {...props} variant="subtle" h={26} px={8} loading={open.isPending}>
            Open files…
          </Button>
        )}
      </FileButton>
    </>
  );
}
