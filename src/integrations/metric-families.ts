// The metrics that both exporters give. Every label is the name of a command, group, pool or alert, or a fixed word.

import { type CommandSnapshot, type Snapshot, STATES } from '../commands/stats/snapshot.js';
import { defer } from '../engine/runtime/host.js';

export type Labels = Readonly<Record<string, string>>;
export type Point = readonly [value: number, labels: Labels];

export interface Family {
  /** Words of the name, which each exporter joins in its own way. */
  readonly words: readonly string[];
  readonly type: 'counter' | 'gauge';
  /** What is counted. */
  readonly unit: string;
  readonly help: string;
  points(snapshot: Snapshot): Point[];
}

/** Those of a command, and perhaps one more. */
export function labelsOf(
  { name, group, inner }: Pick<CommandSnapshot, 'name' | 'group' | 'inner'>,
  label?: string,
  text = '',
): Labels {
  const labels: Record<string, string> = { command: name, group };
  // An endpoint's calls are attempts of another command, so a sum must be able to leave them out.
  if (inner) labels.inner = 'true';
  if (label) labels[label] = text;
  return labels;
}

function perCommand(
  type: Family['type'],
  words: string,
  unit: string,
  help: string,
  points: (command: CommandSnapshot) => number | Point[],
): Family {
  return {
    words: words.split(' '),
    type,
    unit,
    help,
    points({ commands }) {
      const all: Point[] = [];
      for (const command of Object.values(commands)) {
        const found = points(command);
        if (typeof found === 'number') all.push([found, labelsOf(command)]);
        else all.push(...found);
      }
      return all;
    },
  };
}

type Load = 'running' | 'queued' | 'abandoned';

const loadPerCommand = (word: Load, help: string): Family =>
  perCommand('gauge', `command ${word}`, 'call', help, (command) => command[word]);

const perPool = (word: Load | 'limit', help: string): Family => ({
  words: ['pool', word],
  type: 'gauge',
  unit: 'call',
  help,
  points: ({ pools }) => Object.values(pools).map((pool) => [pool[word], { pool: pool.name }]),
});

// Zeros are given too: a counter that appears with its first count has no increase to alert on.
const split = (command: CommandSnapshot, counts: 'outcomes' | 'fallbacks', label: string): Point[] =>
  Object.entries(command.totals[counts]).map(([name, count]) => [count, labelsOf(command, label, name)]);

const CIRCUIT_STATES = STATES.filter((state) => state !== 'none');

export const FAMILIES: readonly Family[] = [
  perCommand('counter', 'calls', 'call', 'Calls, by how they ended before any fallback.', (command) =>
    split(command, 'outcomes', 'outcome'),
  ),
  perCommand('counter', 'fallbacks', 'call', 'Calls that needed a fallback, by what came of it.', (command) =>
    split(command, 'fallbacks', 'result'),
  ),
  perCommand('counter', 'retries', 'attempt', 'Attempts made again after a fault.', ({ totals }) => totals.retries),
  perCommand('counter', 'hedges', 'attempt', 'Attempts started beside a slow one.', ({ totals }) => totals.hedges),
  perCommand(
    'gauge',
    'circuit state',
    'circuit',
    '1 for the state that the circuit is in, 0 for the others.',
    (command) => CIRCUIT_STATES.map((state) => [Number(state === command.state), labelsOf(command, 'state', state)]),
  ),
  loadPerCommand('running', 'Calls at work, the abandoned ones included.'),
  loadPerCommand('queued', 'Calls waiting in their pool, or being paced.'),
  loadPerCommand('abandoned', 'Calls that timed out or were cancelled while their work goes on.'),
  perPool('limit', 'Calls that the pool lets run at once.'),
  perPool('running', 'Slots of the pool in use.'),
  perPool('queued', 'Calls waiting for a slot.'),
  perPool('abandoned', 'Slots held by abandoned work.'),
  {
    words: ['alert', 'firing'],
    type: 'gauge',
    unit: 'alert',
    help: '1 for each alert that is firing.',
    points: ({ alerts }) => alerts.map(({ alert, command = '', group = '' }) => [1, { alert, command, group }]),
  },
];

/** A scrape asks every metric in one go. They should agree, and one snapshot is costly enough. */
export function oncePerScrape<T extends object>(read: () => T): () => T {
  let current: T | undefined;
  return () => {
    if (!current) {
      defer(() => {
        current = undefined;
      });
    }
    current ??= read();
    return current;
  };
}

export const DURATION_HELP = 'How long calls took that succeeded, failed or timed out.';
export const DURATION_BOUNDS_MS: readonly number[] = [
  1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000,
];
