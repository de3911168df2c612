import type { Branch } from './branch.js';
import { Call, type Work } from './call.js';
import type { Errand } from './errand.js';
import type { Route } from './layer.js';
import { show } from './options.js';
import { type Outlet, Pump } from './pump.js';
import { failure, fieldOf, finalFailure, type Result, success, unwanted } from './result.js';
import { captureContext, defer } from './runtime/host.js';
import { List } from './runtime/list.js';
import { onAbort } from './runtime/signals.js';
import type { CallOptions } from './types.js';

type Step = IteratorResult<unknown, undefined>;

/** Until its stack is read, an error keeps every function in it, and so the reader whose first read has caused it. */
function failureAtOpening(error: unknown): Result {
  fieldOf(error, 'stack');
  return failure(error);
}

/**
 * A call whose work is "hand every item to the reader". To the layers it is one long attempt that ends with the
 * stream, so they hold their slots and see a late error without knowing more about streams.
 */
class StreamCall extends Call implements Outlet {
  override readonly streaming = true;
  /** Reads that have no item yet, oldest first. */
  readonly #reads = new List<(step: Step | Promise<never>) => void>();
  /** How the stream ended, until a read has been told. */
  #ending: Result | undefined;
  /** The one that gave the last item. */
  #pump: Pump | undefined;

  get wanted(): boolean {
    return this.#reads.size > 0;
  }

  read(): Promise<Step> {
    const step = new Promise<Step>((resolve) => this.#reads.add(resolve));
    if (this.#ending) this.deliver(this.#ending);
    else this.#pump?.wake();
    return step;
  }

  give(step: IteratorYieldResult<unknown>, pump: Pump): void {
    this.flowing = true;
    this.lastFault = undefined;
    this.#pump = pump;
    this.#answer(step);
  }

  async close(): Promise<Step> {
    // As with a generator, a resting source finishes its clean-up first. A busy one might never.
    const cleanUp = this.#pump?.resting && this.#pump.ended;
    this.deliver(success(undefined));
    this.abort(unwanted('The reader left the stream'));
    this.#ending = success(undefined);
    if (cleanUp && !this.signal?.aborted) {
      await new Promise<void>((resolve) => {
        const watch = this.signal && onAbort(this.signal, resolve);
        cleanUp.then(() => resolve(watch?.cancel()));
      });
    }
    return { done: true, value: undefined };
  }

  /** Reads that were asked for are answered first. */
  drop(): void {
    const { last } = this.#reads;
    last?.cancel();
    if (!last) void this.close();
    else {
      this.#reads.add((step) => {
        last.value(step);
        defer(() => this.close());
      });
    }
  }

  override run<Argument>(branch: Branch, fn: (argument: Argument) => unknown, argument: Argument): void {
    const open = async (): Promise<Result | Pump> => {
      const source = (await this.invoke(fn, argument)) as Partial<AsyncIterable<unknown>> | undefined;
      const iterator = source?.[Symbol.asyncIterator]?.();
      if (iterator) return new Pump(branch, iterator, this);
      // A fallback may answer with a single value.
      return fn === this.work
        ? finalFailure(new TypeError(`stream: the work must give an async iterable; got ${show(source)}`))
        : success(source);
    };
    this.running = open()
      .catch(failureAtOpening)
      .then((opened) => opened instanceof Pump || branch.receive(opened));
  }

  protected override deliver(result: Result): void {
    dropped?.unregister(this);
    this.#ending = result;
    while (this.wanted) {
      const ending: Result = this.#ending;
      if (!ending.ok) this.#answer(Promise.reject(ending.error));
      else this.#answer({ done: ending.value === undefined, value: ending.value } as Step);
      this.#ending = success(undefined);
    }
  }

  #answer(step: Step | Promise<never>): void {
    const oldest = this.#reads.first;
    oldest?.cancel();
    oldest?.value(step);
  }
}

/**
 * Frees what is held for a stream that its reader has let go of without saying so. A call is taken out when it ends,
 * since its error may lead to the reader, who would then never be collected.
 */
let dropped: FinalizationRegistry<StreamCall> | undefined;
/** Not inline, where it would keep the first stream's scope for ever. */
const drop = (unread: StreamCall): void => unread.drop();

/** Not a generator, whose `return` would queue behind a read that hangs. */
export function openStream(
  policy: { readonly route: Route | undefined },
  work: Work,
  options?: CallOptions,
  args?: readonly unknown[],
  errand?: Errand,
): AsyncIterableIterator<unknown> {
  const call = new StreamCall(work, options);
  if (args) call.args = args;
  call.errand = errand;
  const context = captureContext();
  // Only the reader's functions hold this, so it is collected when they are.
  const reader = { started: false };
  dropped ??= new FinalizationRegistry(drop);
  return {
    next() {
      const step = call.read();
      if (!reader.started) {
        reader.started = true;
        dropped?.register(reader, call, call);
        context.runInAsyncScope(() => call.start(policy.route));
      }
      return step;
    },
    return() {
      reader.started = true;
      return call.close();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
