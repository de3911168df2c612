// Outages over real sockets, with seawall beside no protection, cockatiel and opossum. Arguments choose cases.
// With --alone the contestants run one after another, which takes longer and suits a busy machine.
import { availableParallelism, cpus } from 'node:os';
import { report, table } from '../report.mjs';
import { CASES } from './cases.mjs';
import { describe } from './contestants.mjs';
import { measure, predict } from './run.mjs';

/** Calls made later than this, at the p99, mean that the machine is in the figures. */
const MAX_LATE_MS = 50;
/** How far default seawall's goodput may be behind the best contestant's, in points. */
const MAX_BEHIND = 3;
/** The contestants that are set up as a peer's README advises. */
const PEERS = ['cockatiel', 'opossum'];

const alone = process.argv.includes('--alone');
const named = process.argv.slice(2).filter((arg) => arg !== '--alone');
const chosen = named.length > 0 ? named : Object.keys(CASES);
const unknown = chosen.find((name) => !Object.hasOwn(CASES, name));
if (unknown !== undefined) {
  console.error(`There is no case "${unknown}". There are: ${Object.keys(CASES).join(', ')}`);
  process.exit(2);
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const time = (ms) => (ms < 1_000 ? `${Math.round(ms)} ms` : `${(ms / 1_000).toFixed(1)} s`);

function print({ scenario, contestants, secondEndpointDiesAtMs, isBurst }, measured, predicted) {
  const recovery = (ms) => (ms === null ? 'not in the run' : time(ms));
  table(
    ['', 'goodput', 'predicted', 'p99', 'requests/call', 'in the incident', 'recovery', 'CPU/call'],
    Object.entries(measured).map(([name, each]) => [
      name,
      percent(each.successRate),
      predicted[name] && percent(predicted[name].successRate),
      time(each.p99Ms),
      each.amplification.toFixed(2),
      each.sentInIncident?.toFixed(2),
      scenario.incidents && recovery(each.recoveryMs),
      `${each.cpuMsPerCall.toFixed(2)} ms`,
    ]),
  );
  for (const [name, contestant] of Object.entries(contestants))
    console.log(`  ${name}: ${describe(contestant, secondEndpointDiesAtMs !== undefined)}`);
  const lateMs = Math.max(...Object.values(measured).map(({ p99LateMs }) => p99LateMs));
  // The calls of a burst wait for each other to be made, on any machine.
  if (lateMs > MAX_LATE_MS && !isBurst)
    console.log(`  The machine was busy: 1% of the calls began over ${time(lateMs)} late. Try --alone.`);
}

function goodputTargetsOf(name, { needsTuning, minTimesPeers }, measured) {
  const goodput = (contestant) => measured[contestant].successRate;
  const bestOf = (contestants) => contestants.reduce((best, each) => (goodput(each) > goodput(best) ? each : best));
  const beside = (other) => `${percent(goodput('seawall'))}, and ${percent(goodput(other))} for ${other}`;
  const rival = bestOf(Object.keys(measured).filter((contestant) => contestant !== 'seawall'));
  const peer = bestOf(PEERS);
  const behind = {
    name: `${name}: seawall's goodput behind the best`,
    value: 100 * Math.max(0, goodput(rival) - goodput('seawall')),
    unit: ' points',
    atMost: MAX_BEHIND,
    note: beside(rival),
  };
  const ahead = {
    name: `${name}: seawall's goodput over the best peer's, as advised`,
    value: goodput('seawall') / goodput(peer),
    unit: ' times',
    atLeast: minTimesPeers,
    note: beside(peer),
  };
  return [!needsTuning && behind, minTimesPeers && ahead].filter(Boolean);
}

function targetsOf(name, { mustPredict, maxSentInIncident }, measured, predicted) {
  const errors = Object.entries(mustPredict ? predicted : {}).map(([contestant, { successRate }]) => ({
    name: `${name}: the simulator's error for ${contestant}`,
    value: Math.round(1_000 * Math.abs(successRate - measured[contestant].successRate)) / 10,
    unit: ' points',
    atMost: 10,
    note: `${percent(successRate)} predicted, ${percent(measured[contestant].successRate)} measured`,
  }));
  const sent = {
    name: `${name}: seawall's requests per call in the incident`,
    value: measured.seawall.sentInIncident,
    atMost: maxSentInIncident,
  };
  return maxSentInIncident ? [sent, ...errors] : errors;
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}
Goodput is the share of all calls that got a good answer within the deadline, and p99 is of the wait for any ending.
Recovery runs from the end of the incident until goodput is back at 90% of what it was, and stays there.`);
const targets = [];
for (const name of chosen) {
  const each = CASES[name];
  const { durationMs, traffic } = each.scenario;
  console.log(`\n${name}: ${each.title}.`);
  const load = each.isBurst
    ? `About ${(traffic.ratePerSecond * durationMs) / 1_000} calls in`
    : `${traffic.ratePerSecond} calls a second for`;
  console.log(`${load} ${time(durationMs)}, deadline ${time(traffic.deadlineMs)}.`);
  const predicted = await predict(each);
  const measured = await measure(each, alone);
  print(each, measured, predicted);
  targets.push(...goodputTargetsOf(name, each, measured), ...targetsOf(name, each, measured, predicted));
}
if (targets.length > 0) report('Targets', targets);
