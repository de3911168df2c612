// A call inherits a deadline and a priority from whoever made it: from the work whose signal it was given, or from the
// request that it is made under.

import type { Call } from './call.js';
import type { Layer } from './layer.js';
import { AsyncLocalStorage } from './runtime/host.js';
import type { Priority } from './types.js';

export interface Caller {
  readonly remainingMs: number;
  readonly priority: Priority | undefined;
  /** Set for a call's work, whose signal aborts at the deadline. */
  readonly call?: Call;
  /**
   * Set for a request, and aborts when its client leaves. Its deadline is no such leaving: the client still waits, so
   * each call times out by itself and may fall back.
   */
  readonly left?: AbortSignal | undefined;
  /** Whether its response has begun and not ended. */
  readonly answering?: boolean | undefined;
  /** How long before its deadline an answer must leave to reach a client that would otherwise try again. */
  readonly answerMs?: number;
  /** Set for an item of a job: the layer that stands outside all others in each call made under it. */
  readonly overseer?: Layer;
}

/** Leads from a signal to its caller, and so keeps its controller. A `WeakMap` takes twice as long. */
const CALLER = Symbol('seawall.caller');
type Marked = AbortSignal & { [CALLER]?: Caller };

/**
 * The same for signals that are sure to be taken out again, since a timer is running for their work. On Node 20 each
 * signal has a shape of its own, and sparing it a property gains 20% on a stack whose work reads its signal.
 */
export const timed = new Map<AbortSignal, Caller>();

/** Signals that only stop a whole job, or tell that a client has left. */
export const endless = new WeakSet<AbortSignal>();

export function mark(signal: Marked, caller: Caller): void {
  signal[CALLER] = caller;
}

/**
 * Cuts the way from a signal to its work, which has ended. Node's fetch holds a signal until its response is collected,
 * which would never happen if the one led to the other.
 */
export function retire(controller: AbortController): void {
  const signal: Marked = controller.signal;
  const caller = !timed.delete(signal) && signal[CALLER];
  if (caller) mark(signal, { priority: caller.priority, remainingMs: Infinity, controller } as Caller);
}

export const callerOf = (signal: Marked): Caller | undefined =>
  signal[CALLER] ?? (timed.size > 0 ? timed.get(signal) : undefined);

/** Whether it may abort at a time limit. Only of its own signals does seawall know that they will not. */
export function mayBeTimed(signal: AbortSignal): boolean {
  if (endless.has(signal)) return false;
  const caller = callerOf(signal);
  return !caller || caller.remainingMs < Infinity || (!!caller.call?.signal && mayBeTimed(caller.call.signal));
}

/** Those whose signal the call was given, directly or not, and that have not ended. */
export function* callersOf(call: Call): Iterable<Call> {
  for (let above = call.caller?.call; above && !above.result; above = above.caller?.call) yield above;
}

/** The signal that ends a call which is given this one. A request's deadline does so only once the request is over. */
export function leavingOf(signal: AbortSignal): AbortSignal {
  const caller = callerOf(signal);
  return caller?.left && !(signal.aborted && caller.remainingMs > 0) ? caller.left : signal;
}

/** Made on first use, so that other programs never pay for an async context. */
let ambient: InstanceType<NonNullable<typeof AsyncLocalStorage<Caller | undefined>>> | undefined;

export const ambientCaller = (): Caller | undefined => ambient?.getStore();

let users = 0;

/** Gives the function to call when the async context is no longer needed. After the last, promises are quick again. */
export function useAmbient(): () => void {
  users++;
  return () => {
    if (--users > 0) return;
    // It is kept, since each new one gives promises another symbol, which slows every async context for good.
    if ('enabled' in Object(ambient)) ambient?.disable();
    // Elsewhere it costs nothing, and `disable` may not be implemented.
    else ambient = undefined;
  };
}

/** Runs `fn` so that its calls inherit from `caller` without being given a signal. */
export function within<T>(caller: Caller | undefined, fn: () => T): T {
  if (caller === ambientCaller() || !AsyncLocalStorage) return fn();
  ambient ??= new AsyncLocalStorage();
  return ambient.run(caller, fn);
}

/**
 * Runs `fn` apart from the current request: its calls inherit neither the deadline nor the priority.
 * @example
 * void detached(() => sendReceipt(order));
 */
export const detached = <T>(fn: () => T): T => within(undefined, fn);

/** For work that others may come to share. It keeps the request's priority, and is free of its deadline. */
export function unhurried<T>(fn: () => T): T {
  const priority = ambientCaller()?.priority;
  return within(priority && { priority, remainingMs: Infinity }, fn);
}
