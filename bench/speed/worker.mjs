// One contestant in one case. It measures a round whenever it is told to, and checks every result.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parseCase, STACK } from './cases.mjs';
import { CONTESTANTS, FALLBACK } from './contestants.mjs';

const [contestant, name] = process.argv.slice(2);
const spec = parseCase(name);
const build = await CONTESTANTS[contestant](spec);
const execute = build(spec.layers);
const signal = spec.caller ? new AbortController().signal : undefined;
const REJECTED = Symbol('rejected');
const expected = spec.open ? (spec.layers.includes('fallback') ? FALLBACK : REJECTED) : 42;

let runs = 0;
async function work(context) {
  runs++;
  return spec.read && context.signal.aborted !== false ? 'a bad signal' : 42;
}

if (spec.mixed) {
  const stacks = STACK.flatMap((layer, at) => [
    [layer],
    [layer, STACK.at(at - 1)],
    [layer, STACK.at(at - 2), STACK.at(at - 1)],
  ]).map(build);
  const works = [work, async () => 'text', () => Promise.resolve({}), async () => [await null]];
  for (let call = 0; call < 1_500; call++) await stacks[call % stacks.length](works[call % works.length]);
}
for (let call = 0; spec.open && call < 10; call++)
  await execute(() => Promise.reject(new Error('down'))).catch(() => {});

async function lane(calls) {
  for (let call = 0; call < calls; call++) {
    let result;
    try {
      result = await execute(work, signal);
    } catch (error) {
      if (expected !== REJECTED || !(error instanceof Error)) throw error;
      result = REJECTED;
    }
    if (result !== expected) throw new Error(`${contestant} gave ${String(result)}`);
  }
}

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}

/** Gives nanoseconds of CPU time per call. */
async function round(ms) {
  const batch = spec.lanes === 1 ? 2_000 : 4 * spec.lanes;
  const start = cpuMs();
  let calls = 0;
  runs = 0;
  for (; cpuMs() - start < ms; calls += batch) {
    await Promise.all(Array.from({ length: spec.lanes }, () => lane(batch / spec.lanes)));
    // Work that a contestant leaves to the event loop counts too.
    await nextTurn();
  }
  if (runs !== (spec.open ? 0 : calls)) throw new Error(`${contestant} ran the work ${runs} times in ${calls} calls`);
  return ((cpuMs() - start) * 1e6) / calls;
}

await round(300);
process.on('message', async () => process.send(await round(spec.roundMs)));
process.on('disconnect', () => process.exit());
process.send('ready');
