/** Gives a fetch for one stream, which fails when no byte has come for `limit` milliseconds. */
export function watchSilence(limit: number) {
  const silent = new AbortController();
  let heard = new Date();
  let timer = setTimeout(() => silent.abort(), limit);

  const listener = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, stream) {
      heard = new Date();
      clearTimeout(timer);
      timer = setTimeout(() => silent.abort(), limit);
      stream.enqueue(bytes);
    },
  });

  return {
    async fetch(url: string, init: RequestInit): Promise<Response> {
      init.signal?.addEventListener("abort", () => silent.abort());
      const response = await fetch(url, { ...init, signal: silent.signal });
      return new Response(response.body?.pipeThrough(listener), response);
    },
    lastHeard: () => heard,
    stop: () => clearTimeout(timer),
  };
}
