import { access, constants, writeFile } from 'node:fs/promises';
import { dirname, parse as parsePath, resolve } from 'node:path';
import { duration, roughly } from '../../engine/words.js';
import { renderReport } from '../simulate/report.js';
import { canRecover } from '../simulate/results.js';
import { readScenario } from '../simulate/scenario.js';
import { type Progress, simulate as run, type SimulationResult } from '../simulate/simulate.js';
import { complain, parse, type Subcommand, say, table, UsageError } from './terminal.js';

/** A run that ends sooner needs none. */
const PROGRESS_AFTER_MS = 1_500;

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such folder',
  EACCES: 'there is no permission to',
  EISDIR: 'it is a folder',
};

interface Output {
  readonly isTTY?: boolean;
  write(text: string): unknown;
}

export function progressLine(stderr: Output): { show(progress: Progress): void; clear(): void } {
  const startedAt = performance.now();
  let shown = -1;
  return {
    show({ done }) {
      // A log gets a line for each tenth, and a terminal one line that changes.
      const percent = stderr.isTTY ? Math.floor(done * 100) : 10 * Math.floor(done * 10);
      if (percent === shown || performance.now() - startedAt < PROGRESS_AFTER_MS) return;
      shown = percent;
      stderr.write(stderr.isTTY ? `\rSimulating: ${percent}%` : `Simulating: ${percent}%\n`);
    },
    clear() {
      if (shown >= 0 && stderr.isTTY) stderr.write('\r\x1b[K');
    },
  };
}

const percent = (share: number): string => `${(100 * share).toFixed(2)}%`;

/** The requests per call at each place in a chain. */
function chainTable({ scenario, variants }: SimulationResult): string[] {
  const names = scenario.services?.map(({ name }) => name) ?? [];
  const rows = Object.entries(variants).map(([variant, { services = {}, amplification, wastedShare = 0 }]) => [
    variant,
    ...names.map((name) => Number(services[name]?.amplification).toFixed(2)),
    amplification.toFixed(2),
    percent(wastedShare),
  ]);
  return names.length > 0 ? ['', table([['requests/call at', ...names, 'dependency', 'wasted work'], ...rows])] : [];
}

function summary(result: SimulationResult): string {
  const { scenario, variants, recommendation } = result;
  const recovery = (ms: number | null): string => (canRecover(scenario) ? (ms === null ? 'never' : duration(ms)) : '-');
  const rows = Object.entries(variants).map(([name, each]) => [
    name,
    each.calls.toLocaleString('en'),
    percent(each.successRate),
    each.amplification.toFixed(2),
    `${each.peakSentPerSecond.toLocaleString('en')}/s`,
    roughly(each.p50Ms),
    roughly(each.p99Ms),
    recovery(each.recoveryMs),
  ]);
  const findings = Object.entries(variants).flatMap(([name, each]) =>
    each.findings.map(({ problem, cure }) => `\n! ${name}: ${problem} ${cure}`),
  );
  return [
    table([['variant', 'calls', 'in time', 'requests/call', 'peak load', 'p50', 'p99', 'recovery'], ...rows]),
    ...chainTable(result),
    '',
    recommendation.headline,
    ...recommendation.reasons.map((reason) => `- ${reason}`),
    ...findings,
  ].join('\n');
}

function figures({ variants, recommendation }: SimulationResult): string {
  const entries = Object.entries(variants).map(([name, { findings: _, timeline: __, ...rest }]) => [name, rest]);
  return JSON.stringify({ variants: Object.fromEntries(entries), recommendation }, undefined, 2);
}

export const simulate: Subcommand = {
  summary: 'Rehearse an outage with several variants of the settings',
  help: `Usage: seawall simulate <scenario.yaml> [--json] [--out report.html]

Runs real commands against a modelled dependency in virtual time, and says which variant to choose.
A scenario may put a chain of services before the dependency.

  --json        Print JSON instead of a table
  --out <file>  Also write a page with charts over time`,

  async run(args) {
    const [{ json, out }, file] = parse(args, { json: { type: 'boolean' }, out: { type: 'string' } }, 'scenario file');
    if (out !== undefined && !/\.html?$/i.test(out))
      throw new UsageError(`--out must name an .html file, which is overwritten; got "${out}"`);
    const cannotWrite = ({ code = '', message }: NodeJS.ErrnoException): never => {
      throw new Error(`${out} cannot be written: ${REASONS[code] ?? message}`);
    };
    const scenario = { name: parsePath(file).name, ...(await readScenario(file)) };
    if (out) await access(dirname(resolve(out)), constants.W_OK).catch(cannotWrite);
    const progress = progressLine(process.stderr);
    const result = await run(scenario, { onProgress: progress.show }).finally(progress.clear);
    say(json ? figures(result) : summary(result));
    if (out) await writeFile(out, renderReport(result)).then(() => complain(`Wrote ${out}`), cannotWrite);
    return 0;
  },
};
