// A caller's signal and the collector's registry both outlive a response, and must reach its body. But on Node a body
// leads to its caller's async context, which may hold the response: if they kept the one, neither would ever go.

import { neutralContext, onNode } from '../../../engine/runtime/host.js';
import { onAbort } from '../../../engine/runtime/signals.js';

export interface Held {
  /** The connection keeps this for as long as there is one to free. */
  readonly body: object;
  close(): void;
  fail(error: unknown): void;
}

/** Frees the connection of a body that is dropped unread, as fetch does. */
let dropped: FinalizationRegistry<Hold | WeakRef<Hold>> | undefined;
const drop = (held: Hold | WeakRef<Hold>): void => (held instanceof Hold ? held : held.deref())?.drop();

const keptByBody = /* @__PURE__ */ new WeakMap<object, Held>();

/** Their way to a body. It is weak on Node only, since other runtimes may collect the script's view of a stream. */
export class Hold {
  /** Keeps the source while a read waits, since an abort may be all that can end that. */
  reader: Held | undefined;
  readonly #source: { deref(): Held | undefined };
  readonly #watch: { cancel(): void } | undefined;

  constructor(source: Held, signal: AbortSignal | undefined) {
    this.#source = onNode ? new WeakRef(source) : strongly(source);
    if (onNode) keptByBody.set(source.body, source);
    const abort = (): void => this.#source.deref()?.fail(signal?.reason);
    this.#watch = signal && neutralContext.runInAsyncScope(() => onAbort(signal, abort));
  }

  /** Closes the body once this, and no earlier holder, has been collected. */
  until(holder: object | undefined): void {
    dropped?.unregister(this);
    if (!holder) return;
    dropped ??= new FinalizationRegistry(drop);
    dropped.register(holder, onNode ? new WeakRef(this) : this, this);
  }

  release(): void {
    this.until(undefined);
    this.#watch?.cancel();
  }

  drop(): void {
    this.release();
    this.#source.deref()?.close();
  }
}

/** Not inline, where the constructor's other closures would keep the source too. */
const strongly = (source: Held): { deref(): Held } => ({ deref: () => source });
