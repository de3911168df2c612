import { styleText } from 'node:util';
import type { Registry, RegistryEvent } from 'seawall/commands';

type Style = Parameters<typeof styleText>[0];

const startedAt = performance.now();

export function print(subject: string, text: string, style: Style = 'reset'): void {
  const line = `${((performance.now() - startedAt) / 1_000).toFixed(1).padStart(6)} s  ${subject.padEnd(19)} ${text}`;
  console.log(process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, line) : line);
}

/** What is worth a line of its own. */
function announce(event: RegistryEvent): void {
  if (event.type === 'break') {
    const fault = event.outcome?.ok === false ? `: ${(event.outcome.error as Error).message}` : '';
    const what =
      event.reason === 'probe' ? 'the probe failed, and the circuit is open again' : 'the circuit breaks open';
    print(event.name, `${what} for ${event.breakMs / 1_000} s${fault}`, 'red');
  } else if (event.type === 'halfOpen') print(event.name, 'the circuit is half-open: a probe goes through', 'yellow');
  else if (event.type === 'reset') print(event.name, 'recovered: the circuit is closed', 'green');
  else if (event.type === 'alert') print(event.command ?? '', `alert "${event.alert}" is ${event.status}`, 'magenta');
  else if (event.type === 'action')
    print(
      'operator',
      `${event.action} ${JSON.stringify({ ...event.target, ...('settings' in event && event.settings) })}`,
      'magenta',
    );
}

/** What happens too often for that, and is counted for a second. */
function countable(event: RegistryEvent): readonly [one: string, many: string] | undefined {
  if (event.type === 'timeout') return ['timeout', 'timeouts'];
  if (event.type === 'retry') return ['retry', 'retries'];
  if (event.type === 'fallback') return ['fallback answer', 'fallback answers'];
  if (event.type === 'stale') return ['stale answer', 'stale answers'];
  return event.type === 'call' && event.outcome === 'poolRejected' ? ['call shed', 'calls shed'] : undefined;
}

export function followEvents(registry: Registry): void {
  const counts = new Map<string, Map<string, { amount: number; one: string }>>();
  registry.on((event) => {
    announce(event);
    const [one, many] = countable(event) ?? [];
    if (!one || !many || !('command' in event) || !event.command) return;
    const own = counts.get(event.command) ?? new Map();
    counts.set(event.command, own.set(many, { one, amount: (own.get(many)?.amount ?? 0) + 1 }));
  });
  setInterval(() => {
    for (const [command, own] of counts) {
      print(
        command,
        Array.from(own, ([many, { amount, one }]) => `${amount} ${amount === 1 ? one : many}`).join(', '),
        'dim',
      );
    }
    counts.clear();
  }, 1_000).unref();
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
