// The SDK keeps 2,000 series for each instrument of a meter and merges the rest into one, and a library cannot raise
// that. So the same instruments are made in many meters, and each command or pool reports to one of them.

import type { BatchObservableCallback, Histogram, Meter, MeterProvider, Observable } from '@opentelemetry/api';
import { OUTCOMES } from '../../commands/stats/activity.js';
import type { Snapshot } from '../../commands/stats/snapshot.js';
import { finite } from '../../engine/json.js';
import { DURATION_BOUNDS_MS, FAMILIES, type Labels, oncePerScrape } from '../metric-families.js';

/** One of the 2,000 is for the overflow, and no instrument has more series for a command than there are outcomes. */
const NAMES_PER_METER = Math.floor(1_999 / OUTCOMES.length);
/** All are made at the start, since a collection leaves out a meter that is made while it runs. */
const METERS = 56;

type Observation = readonly [family: number, value: number, labels: Labels];
type Places = Readonly<Record<'commands' | 'pools', Map<string, number>>>;

/** The SDK never forgets a series, so a name keeps its meter for as long as the provider lives. */
const placesByProvider = new WeakMap<MeterProvider, Places>();

function placeOf(places: Places, { pool, command, group }: Labels): number {
  const [taken, name] = pool === undefined ? [places.commands, `${command}\n${group}`] : [places.pools, pool];
  const place = taken.get(name) ?? Math.floor(taken.size / NAMES_PER_METER);
  // Names without end are left to the limit of the last meter, which bounds the memory that they take.
  if (place === METERS) return METERS - 1;
  taken.set(name, place);
  return place;
}

const attributesOf = (labels: Labels): Labels =>
  Object.fromEntries(Object.entries(labels).map(([name, value]) => [`seawall.${name}`, value]));

function observe(meter: Meter, observations: () => readonly Observation[]): () => void {
  const instruments = FAMILIES.map(({ words, type, unit, help }) =>
    meter[type === 'counter' ? 'createObservableCounter' : 'createObservableGauge'](['seawall', ...words].join('.'), {
      description: help,
      // A unit in braces adds nothing to the name that the metric has in Prometheus.
      unit: `{${unit}}`,
    }),
  );
  /** The SDK goes on reporting a gauge's last value, so one that is gone must be set to 0. */
  let zeros = new Map<string, Observation>();
  const collect: BatchObservableCallback = (result) => {
    const [current, gone] = [observations(), zeros];
    zeros = new Map();
    for (const [family, value, labels] of current) {
      if (FAMILIES[family]?.type !== 'gauge') continue;
      const key = JSON.stringify([family, labels]);
      gone.delete(key);
      if (value !== 0) zeros.set(key, [family, 0, labels]);
    }
    // OTLP's JSON exporter would send Infinity as null.
    for (const [family, value, labels] of [...current, ...gone.values()])
      result.observe(instruments[family] as Observable, finite(value), attributesOf(labels));
  };
  meter.addBatchObservableCallback(collect, instruments);
  return () => meter.removeBatchObservableCallback(collect, instruments);
}

export type RecordDuration = (ms: number, outcome: string) => void;

export interface Meters {
  /** The result is worth keeping: it makes each outcome's attributes once. */
  durationsOf(command: Labels): RecordDuration;
  stop(): void;
}

export function startMeters(provider: MeterProvider, snapshot: () => Snapshot): Meters {
  const places = placesByProvider.get(provider) ?? { commands: new Map(), pools: new Map() };
  placesByProvider.set(provider, places);
  // They differ in version and not in name, so that a view of the meter "seawall" applies to all.
  const meters = Array.from({ length: METERS }, (_, place) =>
    provider.getMeter('seawall', place === 0 ? undefined : `${place + 1}`),
  );
  const byPlace = oncePerScrape(() => {
    const [current, found] = [snapshot(), meters.map((): Observation[] => [])];
    for (const [family, { points }] of FAMILIES.entries())
      for (const [value, labels] of points(current)) found[placeOf(places, labels)]?.push([family, value, labels]);
    return found;
  });
  const stops = meters.map((meter, place) => observe(meter, () => byPlace()[place] ?? []));
  const durations = meters.map((meter) =>
    meter.createHistogram('seawall.call.duration', {
      description: 'How long callers waited, fallbacks included.',
      unit: 's',
      advice: { explicitBucketBoundaries: DURATION_BOUNDS_MS.map((ms) => ms / 1_000) },
    }),
  );
  return {
    durationsOf(command) {
      const histogram = durations[placeOf(places, command)] as Histogram;
      const attributes: Record<string, Labels> = {};
      return (ms, outcome) => {
        attributes[outcome] ??= attributesOf({ ...command, outcome });
        histogram.record(ms / 1_000, attributes[outcome]);
      };
    },
    stop() {
      for (const stop of stops) stop();
    },
  };
}
