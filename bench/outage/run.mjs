// Measures one contestant in one case, and asks the simulator what it expects of seawall there.
import { fork } from 'node:child_process';
import { simulate } from 'seawall/simulate';
import { commandOptionsOf } from '../../dist/esm/fetch/options.js';
import { phasesOf } from '../../dist/esm/simulate/phases.js';
import { Ledger } from '../../dist/esm/simulate/results.js';

/** Starts a process. `ask` sends it a message and gives its answer. */
async function start(file, children) {
  const child = fork(new URL(file, import.meta.url), { serialization: 'advanced', execArgv: [] });
  children.push(child);
  const died = new Promise((_, reject) => {
    child.on('error', reject).on('exit', (code) => reject(new Error(`${file} ended early, with code ${code}`)));
  });
  const answer = () => Promise.race([new Promise((resolve) => child.once('message', resolve)), died]);
  await answer();
  return (message) => {
    child.send(message);
    return answer();
  };
}

/** By the simulator's own ledger, so that goodput and recovery mean the same in both. */
function figures(scenario, calls, receivedAt) {
  const ledger = new Ledger(scenario);
  for (const { dueAt, ms, answered } of calls) ledger.record(dueAt, ms, answered);
  const [{ fromMs = 0, toMs = 0 } = {}] = scenario.incidents ?? [];
  const during = (times) => times.filter((time) => time >= fromMs && time < toMs).length;
  const late = calls.map(({ lateMs }) => lateMs).sort((a, b) => a - b);
  return {
    ...ledger.result(receivedAt.length, []),
    sentInIncident: toMs > fromMs ? during(receivedAt) / during(calls.map(({ dueAt }) => dueAt)) : undefined,
    p99LateMs: late[Math.floor(0.99 * late.length)],
  };
}

/** Runs the contestants side by side, each in a process of its own against servers of its own. Gives figures by name. */
export async function measure({ scenario, contestants, secondEndpointDiesAtMs }) {
  const phases = phasesOf(scenario);
  const deaths = secondEndpointDiesAtMs === undefined ? [Infinity] : [Infinity, secondEndpointDiesAtMs];
  const children = [];

  async function prepare([name, contestant]) {
    const servers = await Promise.all(deaths.map(() => start('dependency.mjs', children)));
    const urls = await Promise.all(servers.map((ask, index) => ask({ phases, diesAtMs: deaths[index] })));
    const client = await start('client.mjs', children);
    await client({ contestant, urls, phases });
    return async (startAt) => {
      await Promise.all(servers.map((ask) => ask(startAt)));
      const calls = await client(startAt);
      const receivedAt = await Promise.all(servers.map((ask) => ask('report')));
      return [name, figures(scenario, calls, receivedAt.flat())];
    };
  }

  try {
    const runs = await Promise.all(Object.entries(contestants).map(prepare));
    const startAt = Date.now() + 500;
    return Object.fromEntries(await Promise.all(runs.map((run) => run(startAt))));
  } finally {
    for (const child of children) child.kill();
  }
}

/** Gives figures by name, for seawall's entries. The simulator has one dependency, so it cannot say for two endpoints. */
export async function predict({ scenario, contestants, secondEndpointDiesAtMs }) {
  if (secondEndpointDiesAtMs !== undefined) return {};
  const variants = Object.entries(contestants)
    .filter(([, { library }]) => library === 'seawall')
    .map(([name, { settings }]) => [name, commandOptionsOf(settings)]);
  return (await simulate({ ...scenario, variants: Object.fromEntries(variants) })).variants;
}
