import type { Journal } from '../../engine/capture.js';
import { success } from '../../engine/result.js';
import type { Capture } from '../../engine/types.js';

/** As a key of a `WeakMap`, each response would cost the collector a twentieth of its fetch. */
const JOURNAL = Symbol('seawall.journal');
/** For responses that take no property, such as a frozen one from a fallback. */
const journals = new WeakMap<object, Journal>();

export function recorded(response: Response, journal: Journal): Response {
  const holder = Object(response);
  if (!Reflect.defineProperty(holder, JOURNAL, { value: journal, configurable: true })) journals.set(holder, journal);
  return response;
}

/**
 * Tells which attempts led to a response of `resilientFetch`, as `capture` does. It returns `undefined` for a clone,
 * and for a response of any other fetch.
 * @example
 * const attempts = captureOf(await fetch(url))?.attempts;
 */
export function captureOf<Res extends object>(response: Res): Capture<Res> | undefined {
  const journal = journals.get(response) ?? (Object(response)[JOURNAL] as Journal | undefined);
  return journal?.report(success(response)) as Capture<Res> | undefined;
}
