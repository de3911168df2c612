// What passes between the main thread and a worker. Structured cloning drops an error's name, code and other fields.

import type { MessagePort } from 'node:worker_threads';

export interface Work {
  readonly url: string;
  readonly exportName: string;
  readonly args: readonly unknown[];
}

/** What a thread is given once, and uses for all its tasks. */
export interface Link {
  /** How far the latest task has come. */
  readonly progress: Int32Array;
  /** For the replies. Piscina's own channel loses one that is sent just before the thread ends. */
  readonly port: MessagePort;
}

export interface Task extends Work {
  readonly link?: Link;
}

/** An error that is not the running call's. */
export interface Stray {
  readonly seawallStray: Thrown;
}

const [RECEIVED, CLAIMED] = [0, 1];
export const newProgress = (): Int32Array => new Int32Array(new SharedArrayBuffer(8));

export const receive = (progress: Int32Array): unknown => Atomics.store(progress, RECEIVED, 1);
export const wasReceived = (progress: Int32Array): boolean => Atomics.load(progress, RECEIVED) === 1;

/** The thread claims a task to begin the work, and the main thread to call it off. Only the first succeeds. */
export const claim = (progress: Int32Array): boolean => Atomics.exchange(progress, CLAIMED, 1) === 0;

interface PackedError {
  readonly name: string;
  readonly message: string;
  readonly stack: string | undefined;
  readonly fields: Record<string, unknown>;
  readonly cause?: Thrown;
  readonly errors?: readonly Thrown[];
}

/** Anything can be thrown. */
export type Thrown = { readonly error: PackedError } | { readonly other: unknown };
export type Reply = { readonly value: unknown } | { readonly thrown: Thrown };

/** Causes can form a ring. */
const MAX_DEPTH = 8;

function cloneable(value: unknown): boolean {
  try {
    structuredClone(value);
    return true;
  } catch {
    return false;
  }
}

export function pack(thrown: unknown, depth = 0): Thrown {
  if (!(thrown instanceof Error) || depth > MAX_DEPTH)
    return { other: depth <= MAX_DEPTH && cloneable(thrown) ? thrown : String(thrown) };
  const { name, message, stack, cause, code, errors } = thrown as Error & { code?: unknown; errors?: unknown };
  const fields = Object.entries({ ...thrown, code }).filter(
    ([key, value]) => key !== 'cause' && value !== undefined && cloneable(value),
  );
  return {
    error: {
      name,
      message,
      stack,
      fields: Object.fromEntries(fields),
      ...(cause !== undefined && { cause: pack(cause, depth + 1) }),
      ...(thrown instanceof AggregateError && { errors: (errors as unknown[]).map((each) => pack(each, depth + 1)) }),
    },
  };
}

const BUILT_IN = [TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError];

export function unpack(thrown: Thrown): unknown {
  if ('other' in thrown) return thrown.other;
  const { name, message, stack, fields, cause, errors } = thrown.error;
  const options = cause && { cause: unpack(cause) };
  const Class = BUILT_IN.find((each) => each.name === name) ?? Error;
  const error = errors ? new AggregateError(errors.map(unpack), message, options) : new Class(message, options);
  return Object.assign(error, fields, name === error.name ? { stack } : { name, stack });
}
