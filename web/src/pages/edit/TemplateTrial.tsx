import { Autocomplete } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import { request } from "~/api/request";
import { textOf, type Value, valueAt } from "~/forms/document";
import { sentence } from "~/text/words";
import { Listing } from "~/ui/Listing";
import { Bullets, ErrorNotice, Notice } from "~/ui/Notice";
import { Empty, Padded, Panel } from "~/ui/Panel";

const HostNamesQuery = graphql(`
  query HostNames($namespace: String!, $text: String!) {
    hosts(filter: { namespace: $namespace, text: $text }, first: 20) { nodes { name } }
  }
`);

const TrialQuery = graphql(`
  query TryTemplate($content: String!, $host: String!) {
    tryTemplate(file: { content: $content }, host: $host) { content warnings error line }
  }
`);

/** The file that a template would give one host, as it is typed. */
export function TemplateTrial({ content, root }: { content: string; root: Value }) {
  const namespace = textOf(valueAt(root, ["metadata", "namespace"])) || "default";
  const [typed, setTyped] = useState("");
  const names = useLive(HostNamesQuery, { namespace, text: typed }, ["HOSTS"]).hosts.nodes.map(({ name }) => name);
  const host = names.includes(typed) ? typed : names[0];
  const [settled] = useDebouncedValue(content, 200);
  const text = textOf(valueAt(root, ["spec", "npTemplate"]));
  const { data, error } = useQuery({
    queryKey: ["trial", settled, host],
    queryFn: () => request(TrialQuery, { content: settled, host: host ?? "" }),
    enabled: !!host,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const trial = data?.tryTemplate;
  const picker = (
    <Autocomplete aria-label="Host" placeholder={host} data={names} value={typed} onChange={setTyped} size="xs" />
  );
  return (
    <Panel title="Rendered" aside={picker}>
      {!host && (
        <Empty title="No host to render">Add one to this namespace, and its file shows here as you type.</Empty>
      )}
      {(error || trial?.error || !!trial?.warnings.length) && (
        <Padded>
          <ErrorNotice error={error} />
          {trial?.error && <Notice tone="bad" title={sentence(trial.error)} />}
          <Bullets of={trial?.warnings ?? []} />
        </Padded>
      )}
      {!!trial?.line && <Listing label="Template" text={text} marked={trial.line} />}
      {host && trial?.content && <Listing label={`File of ${host}`} text={trial.content} />}
    </Panel>
  );
}
