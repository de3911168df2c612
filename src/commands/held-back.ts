import type { Member } from '../core/single-policy.js';

/** Why the policies among these that tune themselves are holding calls back, in words. */
export const reasonsOf = (members: readonly Member[]): string[] => members.flatMap(({ heldBack }) => heldBack ?? []);
