import type { Definition } from '../../../commands/definition.js';
import { failure, success } from '../../../engine/result.js';
import { ignore } from '../../../engine/runtime/host.js';
import { withoutSecrets } from '../secrets.js';
import { type Held, Hold } from './hold.js';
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

/** The body as it came, under its terms. It must hold nothing that the caller holds, which is watched for collection. */
export class Source implements Held {
  readonly body: ReadableStream<Uint8Array>;
  failure: { readonly error: unknown } | undefined;
  readonly #terms: BodyTerms;
  #hold: Hold | undefined;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #outlet: WeakRef<Outlet> | undefined;
  #closed = false;

  constructor(body: ReadableStream<Uint8Array>, terms: BodyTerms) {
    const { signal } = terms;
    this.body = body;
    this.#terms = terms;
    // The connection is freed and the stream fails at once, even if nobody is reading.
    if (signal?.aborted) this.fail(signal.reason);
    else if (signal) this.#hold = new Hold(this, signal);
  }

  /** Closes the body once this, and no earlier holder, has been collected. */
  heldBy(holder: object | undefined): void {
    if (this.#closed) return;
    if (holder) this.#hold ??= new Hold(this, undefined);
    this.#hold?.until(holder);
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
    if (this.#hold) this.#hold.reader = this;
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
      if (this.#hold) this.#hold.reader = undefined;
    }
    // A read that was cut short looks like the end.
    if (this.failure) throw this.failure.error;
    return undefined;
  }

  close(reason?: unknown): void {
    this.#closed = true;
    // Bun throws if a stream that has ended is failed.
    this.#outlet = undefined;
    this.#terms.reading?.closed();
    this.#hold?.release();
    (this.#reader ?? this.body).cancel(reason).catch(ignore);
  }

  broke(thrown: unknown): void {
    const { reading, signal, url } = this.#terms;
    const error = signal?.aborted ? thrown : withoutSecrets(thrown, url);
    if (!this.#closed && !signal?.aborted) reading?.report(failure(error));
    this.fail(error);
  }

  fail(error: unknown): void {
    this.failure ??= { error };
    this.#outlet?.deref()?.error(error);
    this.close(error);
  }
}
