import { styleText } from 'node:util';
import type { CallEvent, CommandPolicyEvent, Registry, RegistryEvent } from 'seawall/commands';

type Style = Parameters<typeof styleText>[0];

const startedAt = performance.now();

export function print(subject: string, text: string, style: Style = 'reset'): void {
  const line = `${((performance.now() - startedAt) / 1_000).toFixed(1).padStart(6)} s  ${subject.padEnd(19)} ${text}`;
  console.log(process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, line) : line);
}

const subjectOf = ({ command, pool }: CommandPolicyEvent): string => command ?? `pool ${pool}`;

/** A hold can change back and forth between its reasons. Each is told once, until the release. */
const told = new Map<string, Set<string>>();

/** What is worth a line of its own. */
function announce(event: RegistryEvent): void {
  if (event.type === 'hold') {
    const reasons = told.get(subjectOf(event)) ?? new Set();
    if (!reasons.has(event.reason)) print(subjectOf(event), `holding back: ${event.why}`, 'yellow');
    told.set(subjectOf(event), reasons.add(event.reason));
  } else if (event.type === 'release') {
    if (told.delete(subjectOf(event))) print(subjectOf(event), 'released: calls go freely again', 'green');
  } else if (event.type === 'break') print(subjectOf(event), `the circuit opens: ${event.why ?? event.reason}`, 'red');
  else if (event.type === 'reset') print(subjectOf(event), 'recovered: the circuit is closed', 'green');
  else if (event.type === 'alert') print(event.command ?? '', `alert "${event.alert}" is ${event.status}`, 'magenta');
  else if (event.type === 'action')
    print(
      event.ended ? 'time is up' : 'operator',
      `${event.action} ${JSON.stringify({ ...event.target, ...('settings' in event && event.settings) })}`,
      'magenta',
    );
}

const TALLY_MS = 4_000;
const isAnswered = ({ outcome }: CallEvent): boolean => outcome === 'success' || outcome === 'cached';

function describe(calls: readonly CallEvent[]): string {
  const times = calls.flatMap(({ outcome, durationMs }) => (outcome === 'success' ? [durationMs] : []));
  const median = times.sort((a, b) => a - b)[Math.floor(times.length / 2)];
  const answered = calls.filter(isAnswered).length;
  const stale = calls.filter(({ fallback }) => fallback === 'stale').length;
  const fallbacks = calls.filter(({ fallback }) => fallback === 'success').length;
  const parts = [
    [answered, median === undefined ? 'answered' : `answered (median ${Math.round(median)} ms)`],
    [stale, 'from the stale cache'],
    [fallbacks, 'from the fallback'],
    [calls.length - answered - stale - fallbacks, 'failed'],
  ] as const;
  return parts.flatMap(([amount, what]) => (amount > 0 ? [`${amount} ${what}`] : [])).join(', ');
}

/**
 * Prints what seawall decides as it happens. Calls are too many for that, so every few seconds those of the commands in
 * trouble are summed up. The function that it returns does so at once.
 */
export function followEvents(registry: Registry): () => void {
  const calls = new Map<string, CallEvent[]>();
  let since = performance.now();
  registry.on(announce);
  registry.on('call', (call) => calls.get(call.command)?.push(call) ?? calls.set(call.command, [call]));
  const timer = setInterval(tally, TALLY_MS).unref();
  function tally(): void {
    const seconds = Math.round((performance.now() - since) / 1_000);
    for (const [command, own] of calls)
      if (!own.every(isAnswered)) print(command, `last ${Math.max(1, seconds)} s: ${describe(own)}`, 'dim');
    calls.clear();
    since = performance.now();
    timer.refresh();
  }
  return tally;
}

export function printSummary(registry: Registry): void {
  const rows = Object.values(registry.snapshot().commands).map(({ name, totals: { outcomes, fallbacks, retries } }) => [
    name,
    Object.values(outcomes).reduce((total, amount) => total + amount),
    outcomes.success + outcomes.cached,
    retries,
    fallbacks.success + fallbacks.stale,
    fallbacks.missing + fallbacks.failure + fallbacks.rejected,
  ]);
  console.log('\nSummary');
  for (const [name, ...figures] of [['command', 'calls', 'answered', 'retries', 'substitutes', 'errors'], ...rows]) {
    console.log(String(name).padEnd(19) + figures.map((figure) => String(figure).padStart(13)).join(''));
  }
}
