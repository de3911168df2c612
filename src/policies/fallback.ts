import type { Branch } from '../engine/branch.js';
import { WorkContext } from '../engine/context.js';
import type { Description, Fields } from '../engine/description.js';
import { FALLBACK, FallbackError } from '../engine/errors.js';
import type { FallbackErrorEvent, FallbackEvent, Hooks, RejectEvent } from '../engine/events.js';
import type { Frame } from '../engine/frame.js';
import { causeOf, LazyFailure, type Result, toOutcome } from '../engine/result.js';
import { anything, callback, count, hooks, optional, predicate, type Rule, rule } from '../engine/rules.js';
import { isThenable } from '../engine/runtime/host.js';
import { SinglePolicy } from '../engine/single-policy.js';
import type { CommonOptions, Context, Handle, Outcome, Policy, Updatable } from '../engine/types.js';
import { type Permit, Slots } from './bulkhead/slots.js';

/** What a fallback function is given: the call's context, and the fault to replace. */
export interface FallbackContext<T = unknown, Data = unknown> extends Context<Data> {
  /** The fault to be replaced: the same for every step of a chain. */
  readonly outcome: Outcome<T>;
  /** Its error, or `undefined` if the fault is a returned value. */
  readonly error: unknown;
  /** What the earlier steps of a chain threw. */
  readonly errors: readonly unknown[];
}

export type FallbackStep<T = unknown, Substitute = unknown> = (context: FallbackContext<T>) => Substitute;

export type FallbackPolicyEvent<T = unknown> = FallbackEvent<T> | FallbackErrorEvent | RejectEvent;

export interface FallbackSettings<T = unknown> extends CommonOptions, Hooks<FallbackPolicyEvent<T>> {
  /** Which outcomes to replace. It is not applied to the fallback's own answer. @default Any error */
  readonly handle?: Handle<T> | undefined;
  /** How many fallbacks may run at once. Beyond that, a call gets `FallbackError`. */
  readonly maxConcurrent?: number | undefined;
  /** Receives a returned value that was replaced, so that you can release it. */
  readonly discard?: ((value: T) => unknown) | undefined;
}

/** The options of `fallback`. Give one of `value`, `run` and `chain`. */
export interface FallbackOptions<Substitute = unknown, T = unknown> extends FallbackSettings<T> {
  /** The answer. `value: undefined` hides the fault and returns nothing. */
  readonly value?: Substitute;
  /** A function that makes the answer. If it throws, the caller gets that error unchanged. */
  readonly run?: FallbackStep<T, Substitute | PromiseLike<Substitute>> | undefined;
  /** Functions tried in turn until one does not throw. If all of them throw, the call gets `FallbackError`. */
  readonly chain?: readonly FallbackStep<T, Substitute | PromiseLike<Substitute>>[] | undefined;
}

/** The policy that `fallback` returns. */
export interface FallbackPolicy<Substitute = unknown, T = unknown>
  extends Policy<Substitute, T, FallbackPolicyEvent<T>>,
    Updatable<FallbackOptions<Substitute, T>> {}

export const chainRule: Rule = rule(
  'a list of one or more functions',
  (value) => Array.isArray(value) && value.length > 0 && [...value].every(callback.test),
);

const fields = {
  value: anything,
  run: callback,
  chain: chainRule,
  handle: predicate,
  maxConcurrent: optional(count(1), Infinity),
  discard: callback,
  ...hooks('onFallback', 'onFallbackError', 'onReject'),
} satisfies Fields<FallbackOptions>;

export const fallbackDescription: Description<FallbackOptions, typeof fields> = {
  kind: 'fallback',
  fields,
  exclusive: [['value', 'run', 'chain']],
  conflict: (options) => !('value' in options || options.run || options.chain) && 'give one of value, run and chain',
  traits: ({ chain, handle }) => ({
    summary: chain ? `a chain of ${chain.length}` : 'answers after a fault',
    answers: 'faults',
    selective: !!handle,
  }),
};

const substitute = (value: unknown): Result => ({ ok: true, value, source: 'fallback' });

/** A fallback in progress. It keeps the settings it began with. */
interface Rescue {
  readonly fault: Result;
  readonly settings: FallbackOptions;
  readonly permit: Permit;
  readonly errors: unknown[];
  answered: boolean;
}

class RescueContext extends WorkContext implements FallbackContext {
  readonly #rescue: Rescue;

  constructor(branch: Branch, rescue: Rescue) {
    super(branch);
    this.#rescue = rescue;
  }

  get outcome(): Outcome {
    return toOutcome(this.#rescue.fault);
  }

  get error(): unknown {
    const { fault } = this.#rescue;
    return fault.ok ? undefined : fault.error;
  }

  get errors(): readonly unknown[] {
    return [...this.#rescue.errors];
  }
}

export class Fallback extends SinglePolicy<FallbackOptions, typeof fields, Rescue> {
  readonly skips = { success: !this.settings.handle, entry: true };
  readonly outlastsDeadline = true;
  readonly #slots: Slots;
  readonly #ofCommand: boolean;

  /** The fallbacks of a command are given its `slots`, and share the limit that it sets. */
  constructor(options: FallbackOptions, slots?: Slots) {
    super(fallbackDescription, options);
    this.#slots = slots ?? new Slots(this.clock);
    this.#ofCommand = !!slots;
    if (!slots) this.updated();
  }

  /** Here `undefined` is a value, and so it too takes the place of a `run` or a `chain`. */
  override update(changes: object): void {
    super.update('value' in Object(changes) ? { run: undefined, chain: undefined, ...changes } : changes);
  }

  override exit(frame: Frame<Rescue>, result: Result): void {
    if (frame.state) this.#stepEnded(frame, frame.state, result);
    else if (!frame.call.flowing && frame.isFault(result, this.settings.handle)) this.#rescue(frame, result);
    else frame.outward(result);
  }

  cancel(frame: Frame<Rescue>): void {
    this.#slots.abandon(frame.state?.permit);
  }

  flow(frame: Frame<Rescue>): void {
    if (frame.state) this.#answered(frame, frame.state);
  }

  protected override updated(): void {
    this.skips.success = !this.settings.handle;
    this.#slots.resize(this.settings.maxConcurrent);
  }

  #rescue(frame: Frame<Rescue>, fault: Result): void {
    const { settings } = this;
    if (!this.#ofCommand) frame.absorb(fault);
    const ready = !settings.run && !settings.chain && !isThenable(settings.value);
    if (ready && !this.emit && !frame.call.streaming && !fault.ok) {
      // A ready value takes no time and no slot, and there is nobody to tell and nothing to release.
      // Handing it over here gains 27% behind an open circuit.
      frame.outward(substitute(settings.value));
      return;
    }
    const permit = this.#slots.take();
    if (!permit) {
      this.discard(fault);
      const { limit } = this.#slots;
      const why = (): string => `is already running its maxConcurrent of ${limit} fallbacks`;
      this.refuse(frame, FallbackError, why, undefined, fault);
      return;
    }
    // No timeout stands around a command's fallback, so nothing else would give up on one that hangs.
    if (this.#ofCommand) this.#slots.abandon(permit);
    frame.state = { fault, settings, permit, errors: [], answered: false };
    this.#step(frame, frame.state);
  }

  #step(frame: Frame<Rescue>, rescue: Rescue): void {
    const { branch, call } = frame;
    const { value, run, chain } = rescue.settings;
    const step = run ?? chain?.[rescue.errors.length];
    if (branch.cancelled) branch.receive(branch.cancelled);
    else if (step) call.run(branch, step, new RescueContext(branch, rescue));
    else call.run(branch, () => value, undefined);
  }

  #stepEnded(frame: Frame<Rescue>, rescue: Rescue, result: Result): void {
    const { fault, errors } = rescue;
    const { chain } = rescue.settings;
    let ending = result.ok ? substitute(result.value) : result;
    if (result.ok) this.#answered(frame, rescue);
    else if (!frame.call.flowing && frame.isFault(result, undefined)) {
      this.emit?.({ type: 'fallbackError', step: errors.length, error: result.error }, frame.call);
      errors.push(result.error);
      if (chain) frame.absorb(result);
      if (chain && errors.length < chain.length) {
        this.#step(frame, rescue);
        return;
      }
      if (chain) ending = this.#ranOut(rescue);
    }
    this.#slots.release(rescue.permit);
    // A step may hand back the very value that it was asked to replace.
    if (fault.ok && !(result.ok && result.value === fault.value)) this.discard(fault);
    frame.outward(ending);
  }

  #answered(frame: Frame<Rescue>, rescue: Rescue): void {
    if (rescue.answered || frame.branch.cancelled) return;
    rescue.answered = true;
    this.emit?.(
      {
        type: 'fallback',
        outcome: toOutcome(rescue.fault),
        step: rescue.errors.length,
      },
      frame.call,
    );
  }

  #ranOut({ fault, errors }: Rescue): Result {
    const policy = this.name;
    const message = `"${policy}" has no answer: every step of its chain of ${errors.length} failed`;
    return new LazyFailure(FALLBACK, () => new FallbackError(message, { policy, cause: causeOf(fault), errors }));
  }
}

/**
 * Answers in place of a fault: with a `value`, with what `run` gives, or with the first step of a `chain` that does
 * not throw. It never replaces a cancellation, and its own answer is not judged again.
 * @throws {FallbackError} From a call, if the chain runs out or `maxConcurrent` is reached.
 * @example
 * await fallback({ value: [] as Product[] }).execute(() => loadRecommendations());
 */
export function fallback<Substitute, T = unknown>(
  options: FallbackSettings<T> & { readonly value: Substitute; readonly run?: never; readonly chain?: never },
): FallbackPolicy<Awaited<Substitute>, T>;
export function fallback<Substitute, T = unknown>(
  options: FallbackSettings<T> & {
    readonly run: FallbackStep<T, Substitute>;
    readonly value?: never;
    readonly chain?: never;
  },
): FallbackPolicy<Awaited<Substitute>, T>;
export function fallback<Substitutes extends readonly unknown[], T = unknown>(
  options: FallbackSettings<T> & {
    readonly chain: { readonly [K in keyof Substitutes]: FallbackStep<T, Substitutes[K]> };
    readonly value?: never;
    readonly run?: never;
  },
): FallbackPolicy<Awaited<Substitutes[number]>, T>;
export function fallback(options: FallbackOptions): FallbackPolicy {
  return new Fallback(options);
}
