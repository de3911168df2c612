// CPU time per call beside cockatiel and opossum. Each has a process of its own, and their rounds take turns.
// Arguments choose cases.
import { fork } from 'node:child_process';
import { median, report } from './report.mjs';
import { parseCase, TARGETS } from './speed/cases.mjs';

function start(contestant, name) {
  // Cockatiel sets off a warning about listeners.
  const child = fork(new URL('./speed/worker.mjs', import.meta.url), [contestant, name], {
    execArgv: ['--no-warnings'],
  });
  let waiting;
  const reply = () =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
    });
  child.on('message', (message) => waiting.resolve(message));
  child.on('exit', () => waiting.reject(new Error(`${contestant} failed in the case ${name}`)));
  return { contestant, child, reply, ready: reply(), samples: [] };
}

async function measure(name) {
  const { ours, peers, roundMs } = parseCase(name);
  const workers = [ours, ...peers, ...(name === 'watched' ? [] : ['floor'])].map((contestant) =>
    start(contestant, name),
  );
  try {
    await Promise.all(workers.map(({ ready }) => ready));
    for (let round = 0; round < (roundMs < 1_000 ? 21 : 7); round++) {
      for (const { child, reply, samples } of workers) {
        child.send('go');
        samples.push(await reply());
      }
    }
  } finally {
    for (const { child } of workers) child.kill();
  }
  const ns = Object.fromEntries(workers.map(({ contestant, samples }) => [contestant, median(samples)]));
  const note = Object.entries(ns)
    .map(([contestant, time]) => `${contestant} ${Math.round(time)}`)
    .join(', ');
  return { name, value: Math.min(...peers.map((peer) => ns[peer])) / ns[ours], unit: 'x', note: `${note} ns` };
}

const chosen = (names) => names.filter((name) => process.argv.length === 2 || process.argv.includes(name));
const rows = [];
for (const name of chosen(Object.keys(TARGETS))) rows.push({ ...(await measure(name)), atLeast: TARGETS[name] });
if (rows.length > 0) report("Speed: the fastest peer's CPU time per call over seawall's", rows);
for (const name of chosen(['watched'])) {
  const row = await measure(name);
  report('A command with the dashboard open and Prometheus attached, over one alone', [
    { ...row, value: 1 / row.value, atMost: 1.25 },
  ]);
}
