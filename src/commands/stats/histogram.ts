/**
 * The upper bounds of one decade's buckets. None is more than 10% above the last, so that a bucket's middle is within
 * 5% of anything in it, and the round numbers that exporters use as bounds are among them.
 */
const DECADE = [
  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 22, 23.5, 25, 27.5, 30, 33, 36, 39, 42, 46, 50, 55, 60, 66, 72, 79, 86, 93,
  100,
];

/** From a microsecond to eleven days, in milliseconds. */
const BOUNDS: readonly number[] = Array.from({ length: 12 * DECADE.length }, (_, bucket) =>
  Number(`${DECADE[bucket % DECADE.length]}e${Math.floor(bucket / DECADE.length) - 4}`),
);

/** The last one found, which the next duration often falls into as well. */
let recent = 1;

function bucketOf(ms: number): number {
  if (ms <= (BOUNDS[recent] as number) && (recent === 0 || ms > (BOUNDS[recent - 1] as number))) return recent;
  let low = 0;
  for (let high = BOUNDS.length - 1; low < high; ) {
    const middle = (low + high) >> 1;
    if (ms > (BOUNDS[middle] as number)) low = middle + 1;
    else high = middle;
  }
  recent = low;
  return low;
}

/** Durations as plain data. Histograms of several commands or processes add up exactly, which percentiles do not. */
export interface Histogram {
  count: number;
  sumMs: number;
  minMs: number;
  maxMs: number;
  /** The bucket that `buckets` starts with: only the range in use is kept. */
  first: number;
  buckets: number[];
}

export const newHistogram = (): Histogram => ({ count: 0, sumMs: 0, minMs: 0, maxMs: 0, first: 0, buckets: [] });

function addToBucket(histogram: Histogram, bucket: number, count: number): void {
  if (histogram.buckets.length === 0) {
    histogram.first = bucket;
    histogram.buckets = [0];
  }
  const { buckets } = histogram;
  for (; bucket < histogram.first; histogram.first--) buckets.unshift(0);
  while (bucket - histogram.first >= buckets.length) buckets.push(0);
  (buckets[bucket - histogram.first] as number) += count;
}

function addRange(histogram: Histogram, count: number, sumMs: number, minMs: number, maxMs: number): void {
  if (histogram.count === 0 || minMs < histogram.minMs) histogram.minMs = minMs;
  if (maxMs > histogram.maxMs) histogram.maxMs = maxMs;
  histogram.count += count;
  histogram.sumMs += sumMs;
}

export function addDuration(histogram: Histogram, ms: number): void {
  addRange(histogram, 1, ms, ms, ms);
  addToBucket(histogram, bucketOf(ms), 1);
}

export function addHistogram(
  histogram: Histogram,
  { count, sumMs, minMs, maxMs, first, buckets }: Histogram,
): Histogram {
  if (count > 0) addRange(histogram, count, sumMs, minMs, maxMs);
  for (let index = 0; index < buckets.length; index++) addToBucket(histogram, first + index, buckets[index] as number);
  return histogram;
}

/** The duration that a `share` of all are at or below, within 5%; 0 if there are none. */
export function percentile({ count, minMs, maxMs, first, buckets }: Histogram, share: number): number {
  if (share === 0) return minMs;
  let rank = Math.ceil(share * count - 1e-9);
  for (let index = 0; rank < count && index < buckets.length; index++) {
    rank -= buckets[index] as number;
    if (rank > 0) continue;
    const [low = 0, high] = [BOUNDS[first + index - 1], BOUNDS[first + index] as number];
    return Math.min(maxMs, Math.max(minMs, (2 * low * high) / (low + high)));
  }
  return maxMs;
}

/** How many took `ms` or less. Exact for 1, 2.5 and 5 times a power of ten. */
export function countUpTo({ first, buckets }: Histogram, ms: number): number {
  return buckets.slice(0, Math.max(0, bucketOf(ms) - first + 1)).reduce((sum, count) => sum + count, 0);
}
