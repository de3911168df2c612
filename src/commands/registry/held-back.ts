import type { Member } from '../../engine/single-policy.js';

/** Why the policies among these that tune themselves are holding calls back, in words. */
export const reasonsOf = (members: readonly Member[]): string[] => members.flatMap(({ heldBack }) => heldBack ?? []);

/** Which policy gave such a reason. Snapshots have only the words, also those of processes on an earlier release. */
export function holderOf(reason: string): 'breaker' | 'limit' | 'pacing' {
  if (reason.startsWith('the circuit is')) return 'breaker';
  return reason.startsWith('the dependency is overloaded') ? 'limit' : 'pacing';
}
