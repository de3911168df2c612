import { failure, type Result, success } from '../core/result.js';
import type { Policy } from '../core/types.js';
import { ignore } from '../runtime/host.js';
import { onAbort } from '../runtime/signals.js';

export function release(response: Response | undefined): void {
  response?.body?.cancel().catch(ignore);
}

/** The real response's body. It must hold nothing of the response made from it, which is watched for collection. */
class Source {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #watch: { cancel(): void } | undefined;
  /** A `Request`'s signal follows the caller's only for as long as the request lives. */
  readonly keepAlive: unknown;
  closed = false;

  constructor(body: ReadableStream<Uint8Array>, signal: AbortSignal | undefined, keepAlive: unknown) {
    this.#reader = body.getReader();
    this.keepAlive = keepAlive;
    // The connection is freed at once, even if nobody is reading.
    this.#watch = signal && !signal.aborted ? onAbort(signal, () => this.close(signal.reason)) : undefined;
    if (signal?.aborted) this.close(signal.reason);
  }

  async read(): Promise<Uint8Array | undefined> {
    for (;;) {
      const { done, value } = await this.#reader.read();
      if (done || value.byteLength > 0) return value;
    }
  }

  close(reason?: unknown): void {
    this.closed = true;
    this.#watch?.cancel();
    this.#reader.cancel(reason).catch(ignore);
  }
}

/** Frees the connection of a body that is dropped unread, as fetch does. */
let dropped: FinalizationRegistry<Source> | undefined;
const close = (unread: Source): void => unread.close();

export interface BodyTerms {
  /** For each wait for the body. */
  readonly idle: Policy;
  readonly signal: AbortSignal | undefined;
  /** Told when the body has come whole, or has stalled or broken. Not if its reader or the caller ends it. */
  readonly report: ((result: Result) => void) | undefined;
}

/** Types whose bodies last, and are quiet for as long as there is no news. */
const LASTING =
  /^(text\/event-stream|multipart\/x-mixed-replace|application\/(x-)?(ndjson|jsonl|json-seq|stream\+json|grpc))|stream=watch/i;

export const isLasting = ({ headers }: Response): boolean => LASTING.test(headers.get('content-type') ?? '');

function relay(source: Source, { idle, signal, report }: BodyTerms): ReadableStream<Uint8Array> {
  const stream = new ReadableStream({
    type: 'bytes',
    // Only called while someone waits for bytes, so a slow reader never runs into the limit.
    async pull(controller) {
      try {
        const chunk = await idle.execute(() => source.read(), { signal });
        // A byte stream takes over the chunk's buffer, which may be shared.
        if (chunk) return controller.enqueue(new Uint8Array(chunk));
        if (!source.closed) report?.(success(undefined));
        source.close();
        controller.close();
        controller.byobRequest?.respond(0);
      } catch (error) {
        if (!source.closed && !signal?.aborted) report?.(failure(error));
        source.close(error);
        throw error;
      }
    },
    cancel: (reason) => source.close(reason),
  });
  dropped ??= new FinalizationRegistry(close);
  dropped.register(stream, source);
  return stream;
}

/** What the constructor of a `Response` cannot be given, or would refuse. */
const COPIED = ['url', 'redirected', 'type', 'status', 'statusText', 'ok', 'headers'] as const;

function resemble(response: Response, original: Response): Response {
  const { clone } = Object.getPrototypeOf(response) as Response;
  for (const name of COPIED) Object.defineProperty(response, name, { value: original[name] });
  return Object.defineProperty(response, 'clone', { value: () => resemble(clone.call(response), original) });
}

/** The same response, with each wait for its body under `idle`, and the caller's signal still in force. */
export function guardBody(original: Response, terms: BodyTerms, keepAlive: unknown): Response {
  const { body, status, headers } = original;
  if (!body) return original;
  const allowsBody = status >= 200 && status < 600 && ![204, 205, 304].includes(status);
  const stream = relay(new Source(body, terms.signal, keepAlive), terms);
  return resemble(new Response(stream, { status: allowsBody ? status : 200, headers }), original);
}
