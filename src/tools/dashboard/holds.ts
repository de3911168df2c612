import type { CommandSnapshot, PoolSnapshot, Snapshot } from '../../commands/stats/snapshot.js';
import { sameReason } from '../../integrations/redis/stats/reasons.js';
import type { CommandRow, Hold } from './protocol.js';

/** `reasons` has an entry for each process of a fleet that has the command or pool. */
function holdOf(why: string, reasons: readonly (readonly string[])[]): Hold {
  if (reasons.length < 2) return { why };
  return { why, in: [reasons.filter((own) => own.some((each) => sameReason(each, why))).length, reasons.length] };
}

export function poolHold({ name, heldBack }: PoolSnapshot, processes: readonly Snapshot[]): Hold | undefined {
  if (!heldBack) return undefined;
  const parts = processes.flatMap(({ pools }) => pools[name] ?? []);
  return holdOf(
    heldBack,
    parts.map((part) => (part.heldBack ? [part.heldBack] : [])),
  );
}

/** A command's snapshot has its pool's reason among its own. The page gives that once, for the pool. */
export function commandHolds(
  { heldBack }: CommandSnapshot,
  pool: PoolSnapshot | undefined,
  parts: readonly CommandSnapshot[],
): Pick<CommandRow, 'holds' | 'heldByPool'> {
  if (!heldBack) return {};
  const own = heldBack.filter((why) => !(pool?.heldBack && sameReason(why, pool.heldBack)));
  const reasons = parts.map((part) => part.heldBack ?? []);
  return {
    ...(own.length > 0 && { holds: own.map((why) => holdOf(why, reasons)) }),
    ...(own.length < heldBack.length && { heldByPool: true }),
  };
}
