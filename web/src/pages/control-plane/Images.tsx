import { NativeSelect, TextInput } from "@mantine/core";
import { Suspense } from "react";
import { graphql, type ResultOf } from "~/api/graphql";
import { useChange, useLive } from "~/api/hooks";
import { sentence } from "~/text/words";
import { Ask } from "~/ui/Ask";
import { Digest } from "~/ui/Facts";
import { Notice } from "~/ui/Notice";
import { Delete } from "~/ui/objects";
import { Empty, Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Table } from "~/ui/Table";
import { Ago } from "~/ui/Time";

const ImagesQuery = graphql(`
  query Images($engineAvailable: Boolean!) {
    registries { id url private username builtIn }
    images @include(if: $engineAvailable) { id repository tag createdAt size }
  }
`);

const PullMutation = graphql(`
  mutation PullImage($image: String!, $registry: Int!) { pullImage(image: $image, registry: $registry) { id } }
`);

const JobQuery = graphql(`query ImageJob($id: ID!) { imageJob(id: $id) { status progress resolvedImage error } }`);

type Registry = ResultOf<typeof ImagesQuery>["registries"][number];

export function Images({ node, engineAvailable }: { node: string; engineAvailable: boolean }) {
  const { registries, images = [] } = useLive(ImagesQuery, { engineAvailable }, ["CONTROL_PLANES"]);
  const pull = useChange(PullMutation);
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
          .filter(({ url }) => url !== "from_cache")
          .map(({ id, url }) => ({ value: `${id}`, label: url }))}
      />
    </Ask>
  );
  return (
    <>
      <Suspense>{pull.data && <Pull id={pull.data.pullImage.id} />}</Suspense>
      <Panel title={`Images on ${node}`} aside={pullButton}>
        <Table
          label="Images"
          columns={[
            { title: "Image", cell: ({ repository, tag }) => <code>{tag ? `${repository}:${tag}` : "untagged"}</code> },
            { title: "Id", cell: ({ id }) => <Digest of={id} /> },
            { title: "Size", cell: ({ size }) => `${Math.ceil(size / 1e6)} MB` },
            { title: "Made", cell: ({ createdAt }) => <Ago time={createdAt} /> },
          ]}
          rows={images}
          keyOf={({ id, repository, tag }) => id + repository + tag}
          empty={<Empty title={engineAvailable ? "The engine holds no image" : "The node has no Docker engine"} />}
        />
      </Panel>
      <Panel title="Registries">
        <Rows>{registries.map(registryRow)}</Rows>
      </Panel>
    </>
  );
}

function registryRow({ id, url, username, builtIn }: Registry) {
  return (
    <Row
      key={id}
      title={`${id}: ${url}`}
      aside={
        !builtIn && (
          <Delete kind="Registry" name={`${id}`} consequences={[`The credentials for ${url} are forgotten.`]} />
        )
      }
    >
      {url === "from_cache" ? "The default. It never pulls." : username && `As ${username}`}
    </Row>
  );
}

function Pull({ id }: { id: string }) {
  const { status, progress, resolvedImage, error } = useLive(JobQuery, { id }, ["CONTROL_PLANES"], 1_000).imageJob;
  if (status === "FAILED") return <Notice tone="bad" title={sentence(error)} />;
  if (status === "RUNNING") return <Notice tone="busy" title={`Pulling ${resolvedImage}: ${progress}%`} />;
  return <Notice tone="good" title={`Pulled ${resolvedImage}`} />;
}
