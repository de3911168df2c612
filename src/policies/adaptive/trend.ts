// Latency that rises and falls with the load is a queue. Latency that does not is the dependency's own.
// Each function takes the slow readings that have come in a row, the oldest first.

import type { Reading } from './round.js';

/** Readings within this factor of each other count as the same latency. */
const BAND = 1.5;

/** How far apart two readings of the same latency may lie by chance. */
const noise = (a: Reading, b: Reading): number => 1 + 0.7 * Math.sqrt(1 / a.calls + 1 / b.calls);

/** Whether the latency has kept rising with the load. A dependency that has become slower rises once. */
export function followsLoad(slow: readonly Reading[]): boolean {
  const [before, last] = slow.slice(-2) as [Reading, Reading?];
  if (!last) return false;
  // The first may be of calls from both sides of such a step.
  return slow.slice(0, -2).some((earlier, index) => {
    const margin = (index === 0 ? 2 : 1.25) * noise(earlier, last);
    return (
      last.ms > margin * earlier.ms && before.ms > Math.sqrt(margin) * earlier.ms && last.load > 1.3 * earlier.load
    );
  });
}

/** The latest readings, as far back as they show one latency. */
export function plateauOf(slow: readonly Reading[]): readonly Reading[] {
  let [least, most, from] = [Infinity, 0, slow.length];
  for (; from > 0; from--) {
    const { ms, cutShort } = slow[from - 1] as Reading;
    [least, most] = [Math.min(least, ms), Math.max(most, ms)];
    if (cutShort || most > BAND * least) break;
  }
  return slow.slice(from);
}

/** Whether the latency stayed the same while the load changed much. */
export function ignoresLoad(plateau: readonly Reading[]): boolean {
  if (plateau.length < 3) return false;
  const [light, heavy] = [lightest(plateau), heaviest(plateau)];
  return heavy.load > 1.8 * light.load + 3 && heavy.ms / light.ms < (heavy.load / light.load) ** 0.35;
}

export const meanMs = (readings: readonly Reading[]): number =>
  readings.reduce((sum, { ms, calls }) => sum + ms * calls, 0) / readings.reduce((sum, { calls }) => sum + calls, 0);

export const lightest = (readings: readonly Reading[]): Reading => readings.reduce((a, b) => (b.load < a.load ? b : a));
export const heaviest = (readings: readonly Reading[]): Reading => readings.reduce((a, b) => (b.load > a.load ? b : a));
