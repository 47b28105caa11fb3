import type { TadaDocumentNode } from "gql.tada";
import { print } from "graphql";
import { Failure, hasCode, type Problem } from "./failure";
import { leaveForSignIn } from "./sign-in-page";

/** The router answers with `error`, GraphQL with `data` and `errors`. */
interface Answer<Data> {
  data?: Data;
  error?: { code: string; message: string; problems?: Problem[] };
  errors?: { message: string; extensions?: { code?: string; problems?: Problem[] } }[];
}

/** Posts JSON or a file to the node, and returns the `data` of its answer. Any fault is thrown as a Failure. */
export async function post<Data>(path: string, body: object, signal?: AbortSignal): Promise<Data> {
  async function read(response: Response) {
    if (response.status === 204 || body instanceof File) return undefined;
    const answer: Answer<Data> = await response.json();
    if (!answer.data || answer.errors?.length) throw failureOf(answer);
    return answer.data;
  }
  return (await exchange(path, body, read, signal)) as Data;
}

/** Posts JSON, a file or a form, and reads the answer if it is a success. Any fault is thrown as a Failure. */
export async function exchange<Result>(
  path: string,
  body: object,
  read: (response: Response) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  try {
    const response = await fetch(path, { method: "POST", signal, ...encode(body) });
    if (!response.ok) throw failureOf(await response.json());
    return await read(response);
  } catch (error) {
    // A broken connection and a proxy's error page come to the same thing.
    throw error instanceof Failure ? error : unreachable();
  }
}

function encode(body: object): RequestInit {
  const headers = { Accept: "application/json" };
  if (body instanceof FormData) return { headers, body };
  if (body instanceof File) return { headers: { ...headers, "Content-Type": "application/octet-stream" }, body };
  return { headers: { ...headers, "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

const unreachable = () => new Failure("UNREACHABLE", "the node did not answer");

function failureOf({ error, errors }: Answer<unknown>): Failure {
  if (error) return new Failure(error.code, error.message, error.problems);
  const first = errors?.[0];
  if (!first) return unreachable();
  return new Failure(first.extensions?.code ?? "INTERNAL", first.message, first.extensions?.problems);
}

/** Runs a query or a mutation. */
export async function request<Data, Variables>(
  document: TadaDocumentNode<Data, Variables>,
  variables: Variables,
  signal?: AbortSignal,
): Promise<Data> {
  try {
    return await post<Data>("/graphql", { query: print(document), variables }, signal);
  } catch (error) {
    if (hasCode(error, "UNAUTHORIZED")) return leaveForSignIn();
    throw error;
  }
}
