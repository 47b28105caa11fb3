import { FileButton, Group, NativeSelect, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Suspense, useRef } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { post } from "~/api/request";
import { count, sentence } from "~/text/words";
import { Action } from "~/ui/Action";
import { Ask } from "~/ui/Ask";
import { Confirm } from "~/ui/Confirm";
import { Digest } from "~/ui/Facts";
import { Edit, New } from "~/ui/kinds";
import { ErrorNotice, Notice } from "~/ui/Notice";
import { Delete } from "~/ui/objects";
import { Empty, Panel, Toolbar } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Table } from "~/ui/Table";
import { Ago } from "~/ui/Time";

const ImagesQuery = graphql(`
  query Images($engineAvailable: Boolean!) {
    registries { id type url private username builtIn }
    images @include(if: $engineAvailable) { id repository tag createdAt size }
  }
`);

const PullMutation = graphql(`
  mutation PullImage($image: String!, $registry: Int!) { pullImage(image: $image, registry: $registry) { id } }
`);

const RemoveMutation = graphql(`mutation RemoveImage($image: String!) { removeImage(image: $image) }`);
const PruneMutation = graphql(`mutation PruneImages { pruneImages }`);

const JobQuery = graphql(`query ImageJob($id: ID!) { imageJob(id: $id) { status progress resolvedImage error } }`);

type Registry = ResultOf<typeof ImagesQuery>["registries"][number];
type Image = NonNullable<ResultOf<typeof ImagesQuery>["images"]>[number];

export function Images({ node, engineAvailable }: { node: string; engineAvailable: boolean }) {
  const { registries, images = [] } = useLive(ImagesQuery, { engineAvailable }, ["CONTROL_PLANES"]);
  const pull = useChange(PullMutation);
  // An archive is too large for GraphQL.
  const load = useMutation({ mutationFn: (archive: File) => post("/api/v1/images/load", archive) });
  const resetInput = useRef<() => void>(null); // or choosing the same file again would do nothing
  const loadButton = (
    <FileButton
      accept=".tar,.gz,.tgz"
      inputProps={{ "aria-label": "Archive" }}
      resetRef={resetInput}
      onChange={(archive) => archive && load.mutate(archive, { onSettled: () => resetInput.current?.() })}
    >
      {({ onClick }) => (
        <Action unless={!engineAvailable && "The node has no Docker engine."} busy={load.isPending} onClick={onClick}>
          Load an archive
        </Action>
      )}
    </FileButton>
  );
  const pullButton = (
    <Ask
      label="Pull an image"
      verb="Pull"
      unless={!engineAvailable && "The node has no Docker engine."}
      onSubmit={({ text, number }) => pull.mutateAsync({ image: text("image"), registry: number("registry") })}
    >
      <TextInput name="image" label="Image" required data-autofocus />
      <NativeSelect
        name="registry"
        label="Registry"
        data={registries
          .filter(({ type, url }) => type === "oci" && url !== "from_cache")
          .map(({ id, url }) => ({ value: `${id}`, label: url }))}
      />
    </Ask>
  );
  return (
    <>
      <ErrorNotice error={load.error} />
      <Suspense>{pull.data && <Pull id={pull.data.pullImage.id} />}</Suspense>
      <Panel
        title={`Images on ${node}`}
        aside={
          <>
            {loadButton}
            {pullButton}
          </>
        }
      >
        <Table
          label="Images"
          columns={[
            { title: "Image", cell: ({ repository, tag }) => <code>{tag ? `${repository}:${tag}` : "untagged"}</code> },
            { title: "Id", cell: ({ id }) => <Digest of={id} /> },
            { title: "Size", cell: ({ size }) => `${Math.ceil(size / 1e6)} MB` },
            { title: "Made", cell: ({ createdAt }) => <Ago time={createdAt} /> },
            { title: "Remove", cell: (image) => <Remove {...image} /> },
          ]}
          rows={images}
          keyOf={({ id, repository, tag }) => id + repository + tag}
          empty={<Empty title={engineAvailable ? "The engine holds no image" : "The node has no Docker engine"} />}
        />
        {images.length > 0 && (
          <Toolbar>
            <Prune />
          </Toolbar>
        )}
      </Panel>
      <Panel title="Registries" aside={<New kind="Registry" />}>
        <Rows>{registries.map(registryRow)}</Rows>
      </Panel>
    </>
  );
}

function Remove({ id, repository, tag }: Image) {
  const remove = useChange(RemoveMutation);
  const image = tag ? `${repository}:${tag}` : id.replace("sha256:", "").slice(0, 12);
  return (
    <Confirm
      title={`Remove ${image}?`}
      name={image}
      verb="Remove"
      consequences={["To run it again, the node must pull or load it again."]}
      onConfirm={() => remove.mutateAsync({ image })}
    >
      Remove
    </Confirm>
  );
}

function Prune() {
  const prune = useChange(PruneMutation);
  async function onSubmit() {
    const { pruneImages } = await prune.mutateAsync({});
    return { show: <Notice tone="good" title={`Removed ${count(pruneImages.length, "image")}`} /> };
  }
  return (
    <Ask label="Remove untagged images" verb="Remove" onSubmit={onSubmit}>
      <p>An image stays if a container has it, or if the Controller may go back to it.</p>
    </Ask>
  );
}

function registryRow({ id, type, url, username, builtIn }: Registry) {
  return (
    <Row
      key={id}
      title={`${id}: ${url}`}
      aside={
        !builtIn && (
          <Group gap={8} wrap="nowrap">
            <Edit kind="Registry" name={`${id}`} named />
            <Delete kind="Registry" name={`${id}`} consequences={[`The credentials for ${url} are forgotten.`]} />
          </Group>
        )
      }
    >
      {url === "from_cache" ? "The default. It never pulls." : username && `As ${username}`}
      {type === "hf" && " It holds models, and no images."}
    </Row>
  );
}

function Pull({ id }: { id: string }) {
  const { status, progress, resolvedImage, error } = useLive(JobQuery, { id }, ["CONTROL_PLANES"], 1_000).imageJob;
  if (status === "FAILED") return <Notice tone="bad" title={sentence(error)} />;
  if (status === "RUNNING") return <Notice tone="busy" title={`Pulling ${resolvedImage}: ${progress}%`} />;
  return <Notice tone="good" title={`Pulled ${resolvedImage}`} />;
}
