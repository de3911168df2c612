import type { Branch, Wait } from './branch.js';
import type { Pulse } from './layer.js';
import { failure, type Result, success } from './result.js';
import { captureContext, ignore } from './runtime/host.js';

/** Where a pump's items go. */
export interface Outlet {
  /** Whether a read waits for an item. */
  readonly wanted: boolean;
  give(step: IteratorYieldResult<unknown>, pump: Pump): void;
}

/** Tells every layer around the source of the first item, innermost first, and gives those who want to hear of all. */
function announceFlow(source: Branch): Pulse[] {
  const pulses: Pulse[] = [];
  for (let branch = source, frame = source.tip ?? source.owner; frame; ) {
    const pulse = frame.layer.flow?.(frame, branch);
    if (pulse) pulses.push(pulse);
    branch = frame.branch;
    frame = frame.outer ?? branch.owner;
  }
  return pulses;
}

/** Asks one attempt's source for an item whenever a read waits. It is no loop, which would cost a promise for each rest. */
export class Pump implements Wait {
  /** Settles once the source has ended, and the layers have been told. */
  readonly ended: Promise<void>;
  /** Set between an item and the next read. */
  resting = false;
  readonly #branch: Branch;
  readonly #source: AsyncIterator<unknown>;
  readonly #outlet: Outlet;
  /** The source runs in the attempt's async context, whoever reads. */
  readonly #context = captureContext();
  #end!: (result: Result | Promise<Result>) => void;
  #pulses: readonly Pulse[] | undefined;
  #closed: Promise<unknown> | undefined;

  constructor(branch: Branch, source: AsyncIterator<unknown>, outlet: Outlet) {
    this.#branch = branch;
    this.#source = source;
    this.#outlet = outlet;
    this.ended = new Promise<Result>((resolve) => {
      this.#end = resolve;
    }).then((result) => branch.receive(result));
    branch.whenCancelled(this);
    this.#pull();
  }

  /** A read waits. */
  wake(): void {
    if (!this.resting) return;
    this.resting = false;
    this.#context.runInAsyncScope(this.#pull);
  }

  cancel(): void {
    const { resting } = this;
    this.resting = false;
    this.#closed = (async () => this.#source.return?.())().catch(ignore);
    if (resting) this.#endIfCancelled();
  }

  readonly #pull = (): void => {
    if (this.#endIfCancelled()) return;
    const { call } = this.#branch;
    try {
      this.#pulse(true);
      const step = call.escort ? call.escort(() => this.#source.next()) : this.#source.next();
      call.running = Promise.resolve(step as IteratorResult<unknown>).then(this.#took, this.#failed);
    } catch (error) {
      this.#failed(error);
    }
  };

  readonly #took = (step: IteratorResult<unknown>): void => {
    if (this.#endIfCancelled()) return;
    try {
      if (step.done) this.#end(success(undefined));
      else this.#pass(step);
    } catch (error) {
      this.#failed(error);
    }
  };

  readonly #failed = (error: unknown): void => this.#end(failure(error));

  #pass(step: IteratorYieldResult<unknown>): void {
    this.#outlet.give(step, this);
    this.#pulses ??= announceFlow(this.#branch);
    this.#pulse(false);
    if (this.#outlet.wanted || this.#branch.cancelled) this.#pull();
    else this.resting = true;
  }

  #pulse(waiting: boolean): void {
    if (this.#pulses) for (const pulse of this.#pulses) pulse(waiting);
  }

  /** Even if the source ends quietly: the reader must not take a cut stream for a whole one. */
  #endIfCancelled(): boolean {
    const { cancelled } = this.#branch;
    if (cancelled) this.#endAfterCleanUp(cancelled);
    return !!cancelled;
  }

  #endAfterCleanUp(reason: Result): void {
    this.#end(Promise.resolve(this.#closed).then(() => reason));
  }
}
