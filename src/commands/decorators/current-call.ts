import { AsyncLocalStorage } from 'node:async_hooks';
import type { Context } from '../../engine/types.js';
import type { FallbackContext } from '../../policies/fallback.js';

/** The context of a decorated method. In a fallback it also has the fault. */
export type CurrentCall = Context & Partial<Pick<FallbackContext, 'error' | 'errors' | 'outcome'>>;

const storage = new AsyncLocalStorage<CurrentCall>();

/**
 * Returns the context of the call that the running method or fallback belongs to.
 * @throws {Error} Outside any decorated method.
 * @example
 * const response = await fetch(url, { signal: currentCall().signal });
 */
export function currentCall(): CurrentCall {
  const call = storage.getStore();
  if (!call) throw new Error('currentCall: this code does not run inside a method with @Command or @UsePolicy');
  return call;
}

export type Method = (this: never, ...args: never[]) => unknown;

export const isAsync = (method: unknown): boolean => Object(method)[Symbol.toStringTag] === 'AsyncFunction';

export const isGenerator = (method: unknown): boolean =>
  Object(method)[Symbol.toStringTag] === 'AsyncGeneratorFunction';

/** Calls a method so that `currentCall()` works in it. */
export function callWithin(context: Context, method: Method, self: unknown, args: readonly unknown[]): unknown {
  const returned = storage.run(context, Reflect.apply, method, self, args);
  if (!isGenerator(method)) return returned;
  // A generator's body runs in the context of whoever asks for the next item.
  const generator = returned as AsyncGenerator;
  return {
    [Symbol.asyncIterator]: () => ({
      next: () => storage.run(context, () => generator.next()),
      return: () => storage.run(context, () => generator.return(undefined)),
    }),
  };
}
