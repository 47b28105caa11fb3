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

/** Posts JSON, or a file, to the node. Whatever goes wrong is thrown as a Failure. */
export async function post<Data>(path: string, body: object, signal?: AbortSignal): Promise<Data> {
  const { data, error, errors } = await exchange<Data>(path, body, signal);
  if (error) throw new Failure(error.code, error.message, error.problems);
  const first = errors?.[0];
  if (first) throw new Failure(first.extensions?.code ?? "INTERNAL", first.message, first.extensions?.problems);
  return data as Data;
}

async function exchange<Data>(path: string, body: object, signal?: AbortSignal): Promise<Answer<Data>> {
  try {
    const isFile = body instanceof File;
    const headers = {
      "Content-Type": isFile ? "application/octet-stream" : "application/json",
      Accept: "application/json",
    };
    const response = await fetch(path, { method: "POST", headers, body: isFile ? body : JSON.stringify(body), signal });
    if (response.status === 204 || (isFile && response.ok)) return {};
    const answer: Answer<Data> = await response.json();
    if (answer.data || answer.error || answer.errors) return answer;
  } catch {
    // A broken connection and a proxy's error page come to the same thing.
  }
  throw new Failure("UNREACHABLE", "the node did not answer");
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
