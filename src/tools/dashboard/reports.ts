import { sleep, systemClock } from '../../engine/runtime/clock.js';
import type { Member } from '../../integrations/redis/stats/merge.js';
import type { Reports } from './answer.js';
import type { Feed } from './feed.js';

/** A process applies a change and says so within a second. The operator is told of those that take longer. */
const PATIENCE_MS = 3_000;
const ASK_EVERY_MS = 200;

export function reportsOf(members: Readonly<Record<string, Pick<Member, 'applied'>>>, revision: number): Reports {
  const [effects, late, silent]: [Reports['effects'][number][], string[], string[]] = [[], [], []];
  for (const [id, { applied }] of Object.entries(members)) {
    const effect = applied?.effects.find(([each]) => each === revision)?.[1];
    if (effect) effects.push([id, effect]);
    else if (!applied) silent.push(id);
    // Otherwise it has started since, with the change in place.
    else if (applied.revision < revision) late.push(id);
  }
  return { effects, late, silent };
}

/** Waits for the processes of a fleet to say what a stored change did. The feed must have been read since. */
export async function awaitReports(feed: Feed, revision: number, patienceMs = PATIENCE_MS): Promise<Reports> {
  const deadline = systemClock.now() + patienceMs;
  for (;;) {
    if (feed.problem) return { effects: [], problem: feed.problem };
    const reports = reportsOf(feed.latest?.roll?.members ?? {}, revision);
    if (!reports.late?.length || systemClock.now() >= deadline) return reports;
    await sleep(systemClock, ASK_EVERY_MS);
    await feed.refresh();
  }
}
