// What map itself costs for an item, beside p-queue, and whether its memory stays flat. The work answers at once.
import PQueue from 'p-queue';
import { map } from 'seawall/bulk';
import { median, report } from './report.mjs';

const ROUNDS = 9;
const ITEMS = 200_000;
const CONCURRENCY = 100;
const MANY = 10_000_000;

const work = async (item) => item;
function* upTo(count) {
  for (let item = 0; item < count; item++) yield item;
}

async function drain(results, each = () => {}) {
  for await (const result of results) {
    if (result.value !== result.item) throw new Error(`Item ${result.item} has a wrong result`);
    each(result.index);
  }
}

/** As its README advises against a queue that grows. It is also its fastest way. */
async function queued(count, run) {
  const queue = new PQueue({ concurrency: CONCURRENCY });
  for (const item of upTo(count)) {
    if (queue.size >= CONCURRENCY) await queue.onSizeLessThan(CONCURRENCY / 2);
    queue.add(() => run(item)).then(() => {});
  }
  await queue.onIdle();
}

async function nanoseconds(job) {
  const start = process.cpuUsage();
  await job();
  const { user, system } = process.cpuUsage(start);
  return ((user + system) * 1_000) / ITEMS;
}

async function cost(name, options, atMost, size = ITEMS) {
  const jobs = async (job) => {
    for (let done = 0; done < ITEMS; done += size) await job();
  };
  const rounds = [];
  for (let made = -2; made < ROUNDS; made++) {
    const ours = await nanoseconds(() => jobs(() => drain(map(upTo(size), work, options))));
    const theirs = await nanoseconds(() => jobs(() => queued(size, work)));
    if (made >= 0) rounds.push([ours, theirs]);
  }
  const [ours, theirs] = [0, 1].map((side) => Math.round(median(rounds.map((pair) => pair[side]))));
  return { name, value: ours / theirs, unit: 'x', atMost, note: `${ours} ns, and ${theirs} ns for p-queue` };
}

async function growth(name, options) {
  const heaps = [];
  await drain(map(upTo(MANY), work, options), (index) => {
    if (index % (MANY / 10) !== MANY / 20) return;
    globalThis.gc();
    heaps.push(process.memoryUsage().heapUsed / 1e6);
  });
  const note = `${heaps[0].toFixed(1)} MB at the first of ten looks`;
  return { name, value: Math.max(...heaps) - heaps[0], unit: ' MB', atMost: 1, note };
}

report("CPU time for an item, as a multiple of p-queue's", [
  await cost('no options', {}, 0.5),
  await cost('concurrency: 100', { concurrency: CONCURRENCY }, 0.5),
  await cost('ordered', { ordered: true }, 0.5),
  await cost('jobs of 100 items', {}, 3, 100),
]);
report('Growth of the heap over ten million items', [
  await growth('as they end', {}),
  await growth('ordered', { ordered: true }),
]);
