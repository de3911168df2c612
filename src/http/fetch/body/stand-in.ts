import { onNode } from '../../../engine/runtime/host.js';
import { classOf } from '../implementations.js';
import type { Outlet, Source } from './source.js';

function isByteStream(stream: ReadableStream): boolean {
  try {
    stream.getReader({ mode: 'byob' }).releaseLock();
    return true;
  } catch {
    return false;
  }
}

/**
 * Feeds the caller's stream, which holds this for as long as it can be read. So this is what shows that the body was
 * dropped: a browser may collect the script's view of a stream or controller while it goes on reading them itself.
 */
class Relay implements Outlet, UnderlyingByteSource {
  readonly type = 'bytes';
  readonly #source: Source;
  /** A byte stream takes over each chunk's buffer. One from another byte stream is nobody else's, and needs no copy. */
  readonly #ownsChunks: boolean;
  #controller: ReadableByteStreamController | undefined;

  constructor(source: Source) {
    this.#source = source;
    this.#ownsChunks = onNode && isByteStream(source.body);
    source.take(this);
  }

  start(controller: ReadableByteStreamController): void {
    this.#controller = controller;
    if (this.#source.failure) controller.error(this.#source.failure.error);
  }

  /** Only called while someone waits for bytes, so a slow reader never runs into the limit. */
  async pull(controller: ReadableByteStreamController): Promise<void> {
    try {
      const chunk = await this.#source.next();
      if (chunk)
        return controller.enqueue(this.#ownsChunks ? (chunk as Uint8Array<ArrayBuffer>) : new Uint8Array(chunk));
      controller.close();
      controller.byobRequest?.respond(0);
    } catch (error) {
      // Not thrown on: Bun ends the process if a pull rejects after its stream has failed.
      this.#source.broke(error);
    }
  }

  cancel(reason: unknown): void {
    this.#source.close(reason);
  }

  error(reason: unknown): void {
    this.#controller?.error(reason);
  }
}

/** What the constructor of a `Response` cannot be given, or would refuse. */
const COPIED = ['url', 'redirected', 'type', 'status', 'statusText', 'ok', 'headers'] as const;

const READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'] as const;

function resemble(response: Response, original: Response, source: Source): Response {
  const own = Object.getPrototypeOf(response) as Response;
  const set = (name: string, value: unknown): unknown =>
    Object.defineProperty(response, name, { value, configurable: true, writable: true });
  for (const name of COPIED) set(name, original[name]);
  set('clone', () => resemble(own.clone.call(response), original, source));
  // Chromium says "Failed to fetch" of any stream that a script made, whatever it failed with.
  const explain = (error: unknown): Promise<never> => Promise.reject((source.failure ?? { error }).error);
  if (globalThis.location)
    for (const name of READERS) if (own[name]) set(name, () => own[name].call(response).catch(explain));
  return response;
}

/** A response like the original, whose body comes from the source. */
export function standIn(original: Response, source: Source): Response {
  const { status, headers } = original;
  const allowsBody = status >= 200 && status < 600;
  const stream = new ReadableStream(new Relay(source));
  const response = new (classOf(original, Response))(stream, { status: allowsBody ? status : 200, headers });
  return resemble(response, original, source);
}
