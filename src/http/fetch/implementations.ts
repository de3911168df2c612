// A program may hold several implementations of fetch, such as Node's and undici's. Each accepts only its own objects,
// and each keeps things in a `Request` that the standard gives no way to read.

type Slots = Record<symbol, unknown>;

export const tagOf = (value: unknown): unknown => Object(value)[Symbol.toStringTag];

export const isRequest = (value: unknown): value is Request => value instanceof Request || tagOf(value) === 'Request';

/** The class that `native` is in the value's own implementation. Never a subclass, which may take other arguments. */
export function classOf<Class extends new (...args: never[]) => object>(value: object, native: Class): Class {
  if (value instanceof native) return native;
  for (let each = Object.getPrototypeOf(value); each; each = Object.getPrototypeOf(each))
    if (Object.hasOwn(each, Symbol.toStringTag)) return each.constructor;
  return native;
}

interface Traits {
  /** What only a request that was given a signal has. */
  readonly signalMarks: readonly symbol[];
  readonly takesDispatcher: boolean;
  /** Where the dispatcher can be read. undici 6 has such a place, and undici 7 has none. */
  readonly dispatcherSlot: symbol | undefined;
}

const traits = new WeakMap<object, Traits>();

function examine(Class: typeof Request): Traits {
  const [url, marker] = ['http://localhost/', {}];
  let takesDispatcher = false;
  const init = {
    signal: new AbortController().signal,
    get dispatcher() {
      takesDispatcher = true;
      return marker;
    },
  };
  const [plain, given] = [new Class(url), new Class(url, init) as Request & Slots];
  const slots = Object.getOwnPropertySymbols(given);
  return {
    signalMarks: slots.filter((slot) => !(slot in plain) && given[slot] !== marker),
    takesDispatcher,
    dispatcherSlot: slots.find((slot) => given[slot] === marker),
  };
}

function traitsOf(request: Request): Traits {
  const Class = classOf(request, Request);
  if (!traits.has(Class)) traits.set(Class, examine(Class));
  return traits.get(Class) as Traits;
}

/** Every request has a signal, so this is whether it was given one. Where that does not show, it may have been. */
export const hasOwnSignal = (request: Request): boolean =>
  traitsOf(request).signalMarks.every((mark) => mark in request);

/**
 * What carries a request, perhaps through a proxy.
 * - Options: they send any other request the same way.
 * - `'bound'`: only the request itself goes that way, so it can be sent to no other URL.
 * - `'hidden'`: the same may be true, but the runtime's own class never tells. It is what axios and ky make, and they
 *   give their dispatcher in the options.
 */
export type Carrier = { readonly dispatcher?: unknown } | 'bound' | 'hidden';

export function carrierOf(request: Request, init: { dispatcher?: unknown; client?: unknown }): Carrier {
  const { takesDispatcher, dispatcherSlot } = traitsOf(request);
  const slots = request as Request & Slots;
  if (!takesDispatcher) {
    const hasDenoClient = Object.getOwnPropertySymbols(request).some((slot) => Object(slots[slot]).clientRid != null);
    return hasDenoClient && !init.client ? 'bound' : {};
  }
  const dispatcher = init.dispatcher || (dispatcherSlot && slots[dispatcherSlot]);
  if (dispatcher || dispatcherSlot) return dispatcher ? { dispatcher } : {};
  return request instanceof Request ? 'hidden' : 'bound';
}

const followers = new WeakMap<object, AbortSignal>();

/** A real signal for a polyfill's or another realm's, which may have no `reason`. Calls that share one share this. */
export function realSignal(given: AbortSignal | null | undefined): AbortSignal | undefined {
  if (given === undefined || given === null || given instanceof AbortSignal) return given ?? undefined;
  const like = given as AbortSignal;
  if (typeof like.aborted !== 'boolean' || typeof like.addEventListener !== 'function')
    throw new TypeError('fetch: signal must be an AbortSignal');
  if (like.aborted) return AbortSignal.abort(like.reason);
  if (!followers.has(like)) {
    const controller = new AbortController();
    like.addEventListener('abort', () => controller.abort(like.reason), { once: true });
    followers.set(like, controller.signal);
  }
  return followers.get(like);
}
