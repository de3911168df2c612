import { asProtected } from '../../engine/protected.js';

export type Transport = (input: string | Request, init: RequestInit) => Promise<Response>;

/** On the options of a request that a client has handed to the global `fetch`, which may well be a client too. */
const PROTECTED = Symbol.for('seawall.protected');
const MARK = { [PROTECTED]: true };

export interface Transports {
  /** Whether `send` calls the global `fetch`. */
  readonly global: boolean;
  /** For a client's own attempts. */
  readonly send: Transport;
  /** For a request that is protected already. Taking it for a new call would loop, or multiply the retries. */
  readonly passOn: Transport;
}

export const isProtected = (init: RequestInit | undefined): boolean => PROTECTED in Object(init);

export function transportsOf(given: Transport | undefined): Transports {
  const beneath = given ?? globalThis.fetch;
  // Browsers refuse a fetch that is called as a method of another object.
  const passOn: Transport = (input, init) => beneath(input, init);
  // The global is looked up late, so that a test or a tracer can still replace it.
  // Here and on the way here: on Node 20, a spread that is followed by a new key takes six times as long as `assign`.
  const global: Transport = (input, init) => globalThis.fetch(input, Object.assign({}, init, MARK));
  return { global: !given, send: (input, init) => asProtected(() => (given ? passOn : global)(input, init)), passOn };
}
