import type { Journal } from '../../engine/capture.js';
import { success } from '../../engine/result.js';
import type { Capture } from '../../engine/types.js';

const journals = new WeakMap<object, Journal>();

export function recorded(response: Response, journal: Journal): Response {
  journals.set(Object(response), journal);
  return response;
}

/**
 * Tells which attempts led to a response of `resilientFetch`, as `capture` does. It returns `undefined` for a clone,
 * and for a response of any other fetch.
 * @example
 * const attempts = captureOf(await fetch(url))?.attempts;
 */
export function captureOf<Res extends object>(response: Res): Capture<Res> | undefined {
  return journals.get(response)?.report(success(response)) as Capture<Res> | undefined;
}
