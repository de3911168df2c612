// Most calls go down their policy's route as it is. One with a journal, a deadline or an overseer needs further layers.

import type { Call } from './call.js';
import { Deadline } from './deadline.js';
import { type Route, routeThrough } from './layer.js';

/** With the layers that this call alone needs. It gives the call its `deadline`, if it has a time limit. */
export function ownRoute(call: Call, shared: Route | undefined): Route | undefined {
  const { caller, journal, options } = call;
  const route = journal ? journal.open(shared) : shared;
  const requestMs = caller?.left ? caller.remainingMs : Infinity;
  if (Math.min(options.timeoutMs ?? Infinity, requestMs) === Infinity || call.sync) return route;
  call.deadline = new Deadline(call, route, requestMs);
  return call.deadline.route;
}

/** The same, inside the layer of the job that it belongs to, if there is one. */
export function overseenRoute(call: Call, shared: Route | undefined): Route | undefined {
  const route = ownRoute(call, shared);
  if (!call.overseer || call.sync || call.streaming) return route;
  call.policy ??= { route: shared };
  return routeThrough([call.overseer], route);
}
