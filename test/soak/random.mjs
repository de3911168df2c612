// The seed fixes the series of choices. Which call gets which of them still depends on real sockets and timers.
import { parseArgs } from 'node:util';
import { seededRandom } from '../../dist/esm/engine/runtime/random.js';

const { values, positionals } = parseArgs({
  options: { seed: { type: 'string', default: '1' } },
  allowPositionals: true,
});
export const SEED = Number(values.seed);
export const CALLS = Number(positionals[0] ?? 10_000_000);
if (!Number.isInteger(SEED)) throw new Error(`The seed must be a whole number; got ${values.seed}`);
if (!(CALLS >= 10_000)) throw new Error(`The number of calls must be 10000 or more; got ${positionals[0]}`);

export const random = seededRandom(SEED);
export const pick = (...choices) => choices[Math.floor(random() * choices.length)];
export const chance = (share) => random() < share;
