import { Group } from "@mantine/core";
import { Link, useSearch } from "@tanstack/react-router";
import { Toolbar } from "./Panel";

interface Props {
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
  /** How many there are in all, in words. */
  total?: string;
}

/** The foot of a list that the node pages. The cursor is the URL's `after`, so Back is the previous page. */
export function Pager({ pageInfo, total }: Props) {
  const { after } = useSearch({ strict: false });
  const next = pageInfo.hasNextPage && pageInfo.endCursor;
  if (!after && !next) return null;
  return (
    <Toolbar>
      <span className="soft">{total}</span>
      <Group component="nav" aria-label="Pages">
        {after && (
          <Link to="." search={(search) => ({ ...search, after: undefined })} activeOptions={{ exact: true }}>
            First page
          </Link>
        )}
        {next && (
          <Link to="." search={(search) => ({ ...search, after: next })}>
            Next page
          </Link>
        )}
      </Group>
    </Toolbar>
  );
}
