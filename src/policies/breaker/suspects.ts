import type { Subject } from '../../core/errand.js';

/** Once this many of each have failed, the trouble is not theirs alone. */
const MOST: Readonly<Record<keyof Subject, number>> = { sender: 8, route: 8, resource: 3 };
const FACETS = ['sender', 'route', 'resource'] as const;

/** Who and what has failed since the last answer, each with the time from which it counts. */
export class Suspects {
  readonly #since: Record<keyof Subject, Map<string | undefined, number>> = {
    sender: new Map(),
    route: new Map(),
    resource: new Map(),
  };

  add(subject: Subject, from: number): void {
    for (const facet of FACETS) {
      const known = this.#since[facet];
      const before = known.get(subject[facet]);
      if (before !== undefined || known.size < MOST[facet]) known.set(subject[facet], Math.min(from, before ?? from));
    }
  }

  /** Whether the faults so far may all be those of other senders, routes or resources. */
  spares(subject: Subject, now: number): boolean {
    return FACETS.some((facet) => {
      const known = this.#since[facet];
      const since = known.get(subject[facet]);
      return since === undefined ? known.size < MOST[facet] : now < since;
    });
  }
}
