import { initGraphQLTada } from "gql.tada";
import type { introspection } from "./schema";

/** Parses a document, and types it by graph/*.graphqls. `npm run schema` writes the types. */
export const graphql = initGraphQLTada<{
  introspection: introspection;
  disableMasking: true;
  scalars: { ID: string; Time: string; JSON: unknown };
}>();

/** The values of one of the schema's enums, or the shape of one of its inputs. */
export type Schema<Name extends Parameters<typeof graphql.scalar>[0]> = ReturnType<typeof graphql.scalar<Name>>;

export type { ResultOf } from "gql.tada";
