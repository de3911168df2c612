// A request is protected by the first that sees it. The marks are global symbols, so that all copies of the package
// agree.

import { AsyncLocalStorage } from 'node:async_hooks';
import { type Exempt, INTERCEPTORS } from '../../engine/protected.js';
import type { DispatchOptions } from './protocol.js';

/** On the options of a request. Dispatchers and interceptors hand them on by spreading, which keeps it. */
const PROTECTED = Symbol.for('seawall.protected');

interface Exemptions {
  readonly exempt: Exempt;
  /** Whether the running code is sending a request for a `resilientFetch`. */
  readonly active: () => boolean;
}

/**
 * fetch hands none of its options to a dispatcher, so only the async context can tell whose request it is. That costs
 * nothing until a `resilientFetch` is used beside an interceptor.
 */
function newExemptions(): Exemptions {
  const context = new AsyncLocalStorage<{ open: boolean }>();
  return {
    async exempt(send) {
      // A connection keeps the context in which it was made, and goes on to serve others.
      const sending = { open: true };
      try {
        return await context.run(sending, send);
      } finally {
        sending.open = false;
      }
    },
    active: () => !!context.getStore()?.open,
  };
}

/** From the first call on, each `resilientFetch` tells of its requests. */
export function exemptions(): Exemptions {
  if (!(INTERCEPTORS in globalThis)) Object.defineProperty(globalThis, INTERCEPTORS, { value: newExemptions() });
  return Reflect.get(globalThis, INTERCEPTORS);
}

export const isMarked = (options: DispatchOptions): boolean => PROTECTED in options;

/** A copy. A spread that gains a property is six times as slow. */
export const marked = (options: DispatchOptions, changes?: Partial<DispatchOptions>): DispatchOptions =>
  Object.assign({}, options, changes, { [PROTECTED]: true });
