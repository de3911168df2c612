import { onNode } from '../../../engine/runtime/host.js';
import { inPlace, takesMembers } from './in-place.js';
import { type BodyTerms, Source } from './source.js';
import { standIn } from './stand-in.js';

/** The same response, with each wait for its body under `idleMs`, and the caller's signal still in force. */
export function guardBody(response: Response, terms: BodyTerms): Response {
  const { body, status } = response;
  // Bun gives these an empty body, and its server would send the stand-in's own status.
  if (!body || status === 204 || status === 205 || status === 304) return response;
  const source = new Source(body, terms);
  // Other runtimes have servers and caches that take a body from inside its response, past any member.
  if (!onNode || !takesMembers(response)) return standIn(response, source);
  // fetch frees an untouched body itself, but a signal would go on holding this one.
  if (terms.signal) source.heldBy(response);
  return inPlace(response, source);
}
