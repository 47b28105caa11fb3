import { NativeSelect } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { graphql, type Schema } from "~/api/graphql";
import { request } from "~/api/request";
import { Panel } from "~/ui/Panel";
import { Row, Rows } from "~/ui/Rows";
import { Refusal } from "../apply/Outcome";

const ColumnsQuery = graphql(`
  query ImportColumns($file: FileInput!, $mapping: [String!]!) {
    importColumns(file: $file, mapping: $mapping) { choices columns { heading column example holdsAddresses } }
  }
`);

/** What a person has chosen for each heading. */
export type Chosen = Record<string, string>;

export const mappingOf = (chosen: Chosen) => Object.entries(chosen).map(([heading, column]) => `${heading}=${column}`);

interface Props {
  file: Schema<"FileInput">;
  /** Tells one chosen file from the next, without hashing its content. */
  fileKey: number;
  chosen: Chosen;
  onChange: (chosen: Chosen) => void;
}

/** Shows how each of a file's headings is read, and lets a person correct that. */
export function ColumnPicker({ file, fileKey, chosen, onChange }: Props) {
  const mapping = mappingOf(chosen);
  const { data, error } = useQuery({
    queryKey: ["import columns", fileKey, mapping],
    queryFn: () => request(ColumnsQuery, { file, mapping }),
    placeholderData: keepPreviousData,
    retry: false,
    throwOnError: false,
    staleTime: Number.POSITIVE_INFINITY,
  });
  if (error) return <Refusal error={error} />;
  if (!data) return null;
  const { columns, choices } = data.importColumns;
  const byHeading = new Map(columns.filter(({ heading }) => heading).map((column) => [column.heading, column]));
  return (
    <Panel title="Columns">
      <Rows>
        {[...byHeading.values()].map(({ heading, column, example, holdsAddresses }) => {
          const key = heading.toLowerCase().replaceAll(/[^a-z0-9]+/g, "-");
          const offered = new Set([column, ...choices, `label:${key}`, `value:${key}`]);
          return (
            <Row
              key={heading}
              tone={holdsAddresses ? "warn" : undefined}
              title={heading}
              aside={
                <NativeSelect
                  aria-label={`Read ${heading} as`}
                  w={150}
                  data={[...offered].map((value) => ({ value, label: value || "not read", disabled: !value }))}
                  value={chosen[heading] ?? column}
                  onChange={({ target }) => onChange({ ...chosen, [heading]: target.value })}
                />
              }
            >
              {example && <code>{example}</code>}{" "}
              {holdsAddresses && "It holds addresses: say what they are, or ignore it."}
            </Row>
          );
        })}
      </Rows>
    </Panel>
  );
}
