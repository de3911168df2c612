// A signal costs Node's fetch a fifth of its time: it follows one by weak references, which keep each request alive
// until a full collection. Its `dispatcher` option can end a request as well, for next to nothing.

import { host, onNode } from '../../engine/runtime/host.js';
import type { Interruption } from './interruption.js';

/** undici 8 renamed the method. */
interface Handler {
  onError?(error: unknown): void;
  onResponseError?(controller: undefined, error: unknown): void;
}

export interface Dispatcher {
  readonly isMockActive?: boolean;
  dispatch(options: object, handler: Handler): boolean;
}

/** Which global dispatcher Node's fetch uses, by the release of undici in it. Any other release is given a signal. */
const GLOBAL_VERSIONS: Readonly<Record<string, number | undefined>> = { 6: 1, 7: 1, 8: 2 };
const version = onNode ? GLOBAL_VERSIONS[host?.versions?.undici?.split('.')[0] ?? ''] : undefined;
const GLOBAL = version && Symbol.for(`undici.globalDispatcher.${version}`);

let last: { readonly fetch: unknown; readonly isNodes: boolean } | undefined;

/** Whether the global `fetch` is Node's own. A mock or a wrapper may wait for a signal, and may have its `toString`. */
export function isNodesFetch(): boolean {
  if (!GLOBAL) return false;
  const { fetch } = globalThis;
  if (last?.fetch !== fetch)
    last = { fetch, isNodes: Function.prototype.toString.call(fetch).includes("'internal/deps/undici/undici'") };
  return last.isNodes && GLOBAL in globalThis;
}

/** fetch answers this by closing its connection, or by not using the one that is being made. */
function fail(handler: Handler, reason: unknown): void {
  if (handler.onError) handler.onError(reason);
  else handler.onResponseError?.(undefined, reason);
}

/** The dispatcher of one sending and its redirects, which fails whichever of them is under way at an interruption. */
export class Stoppable implements Dispatcher {
  readonly #given: Dispatcher | undefined;
  readonly #interruption: Interruption;

  constructor(given: Dispatcher | undefined, interruption: Interruption) {
    this.#given = given;
    this.#interruption = interruption;
  }

  /** The global one may be replaced, and closed, between two redirects. */
  get #beneath(): Dispatcher {
    return this.#given ?? Reflect.get(globalThis, GLOBAL as symbol);
  }

  /** fetch gives a `MockAgent` the body as it was given. */
  get isMockActive(): boolean {
    return !!this.#beneath.isMockActive;
  }

  dispatch(options: object, handler: Handler): boolean {
    const interruption = this.#interruption;
    interruption.onAbort = (reason) => fail(handler, reason);
    if (!interruption.aborted) return this.#beneath.dispatch(options, handler);
    fail(handler, interruption.reason);
    return true;
  }
}
