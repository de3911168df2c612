import type { Definition } from '../../../commands/definition.js';
import { failure, success } from '../../../engine/result.js';
import { ignore, onNode } from '../../../engine/runtime/host.js';
import { onAbort } from '../../../engine/runtime/signals.js';
import { withoutSecrets } from '../secrets.js';
import { limitWait } from './idle.js';
import type { Reading } from './reading.js';

export interface BodyTerms {
  readonly url: URL;
  /** Whose `idleMs` applies. */
  readonly command: Definition;
  readonly quiet: boolean;
  readonly signal: AbortSignal | undefined;
  readonly reading: Reading | undefined;
  /** A `Request`'s signal follows the caller's only for as long as the request lives. */
  readonly keepAlive: unknown;
}

/** The stream that the caller reads. */
export interface Outlet {
  error(reason: unknown): void;
}

/** Frees the connection of a body that is dropped unread, as fetch does. */
let dropped: FinalizationRegistry<Source | WeakRef<Source>> | undefined;
const close = (unread: Source | WeakRef<Source>): void => (unread instanceof Source ? unread : unread.deref())?.close();
/**
 * On Node a source leads to its caller's async context, which may hold the response. So it is kept by its body, which
 * is kept by the connection while there is one to free. Other runtimes may collect the script's view of a body.
 */
const keptByBody = /* @__PURE__ */ new WeakMap<object, Source>();

/** The body as it came, under its terms. It must hold nothing that the caller holds, which is watched for collection. */
export class Source {
  readonly body: ReadableStream<Uint8Array>;
  failure: { readonly error: unknown } | undefined;
  readonly #terms: BodyTerms;
  readonly #watch: { cancel(): void } | undefined;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #outlet: WeakRef<Outlet> | undefined;
  #held = false;
  #closed = false;

  constructor(body: ReadableStream<Uint8Array>, terms: BodyTerms) {
    const { signal } = terms;
    this.body = body;
    this.#terms = terms;
    // The connection is freed and the stream fails at once, even if nobody is reading.
    if (signal?.aborted) this.#fail(signal.reason);
    else if (signal) this.#watch = onAbort(signal, () => this.#fail(signal.reason));
  }

  /** Closes the body once this, and no earlier holder, has been collected. */
  heldBy(holder: object | undefined): void {
    if (this.#held) dropped?.unregister(this);
    this.#held = !!holder && !this.#closed;
    if (!holder || this.#closed) return;
    dropped ??= new FinalizationRegistry(close);
    if (onNode) keptByBody.set(this.body, this);
    dropped.register(holder, onNode ? new WeakRef(this) : this, this);
  }

  /** From here on nobody else can read the body or let go of it. Without an outlet it is about to be read to its end. */
  take(outlet?: Outlet): void {
    this.#reader = this.body.getReader();
    this.#outlet = outlet && new WeakRef(outlet);
    this.heldBy(outlet);
  }

  /** The next chunk, or nothing at the end. */
  async next(): Promise<Uint8Array | undefined> {
    const { command, quiet, reading } = this.#terms;
    const reader = this.#reader as ReadableStreamDefaultReader<Uint8Array>;
    const limit = limitWait(command, quiet, (error) => this.broke(error));
    reading?.asked();
    try {
      let { done, value } = await reader.read();
      while (!done && value?.byteLength === 0) ({ done, value } = await reader.read());
      if (!done && !this.failure) {
        // Whoever reads it whole asks again at once.
        if (this.#outlet) reading?.given();
        return value;
      }
      if (!this.#closed) reading?.report(success(undefined));
      this.close();
    } catch (error) {
      this.broke(error);
    } finally {
      limit?.cancel();
    }
    // A read that was cut short looks like the end.
    if (this.failure) throw this.failure.error;
    return undefined;
  }

  close(reason?: unknown): void {
    this.#closed = true;
    // Bun throws if a stream that has ended is failed.
    this.#outlet = undefined;
    this.heldBy(undefined);
    this.#terms.reading?.closed();
    this.#watch?.cancel();
    (this.#reader ?? this.body).cancel(reason).catch(ignore);
  }

  broke(thrown: unknown): void {
    const { reading, signal, url } = this.#terms;
    const error = signal?.aborted ? thrown : withoutSecrets(thrown, url);
    if (!this.#closed && !signal?.aborted) reading?.report(failure(error));
    this.#fail(error);
  }

  #fail(error: unknown): void {
    this.failure ??= { error };
    this.#outlet?.deref()?.error(error);
    this.close(error);
  }
}
