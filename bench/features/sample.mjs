// Prints the nanoseconds of CPU time, in all threads, that one contestant takes for an item of one case.
import { GROUPS } from './cases.mjs';

const [name, contestant, addresses] = process.argv.slice(2);
const {
  contestants,
  calls,
  width = 1,
  items = 1,
  heapMb = 0,
  cold,
} = Object.assign({}, ...Object.values(GROUPS))[name];
// A megabyte each, and global so that it is not collected.
globalThis.ballast = Array.from({ length: heapMb }, () => Array(125_000).fill(0.5));
const call = await contestants[contestant](JSON.parse(addresses));

async function run(count) {
  let made = 0;
  const lane = async () => {
    while (made < count) await call(made++);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

if (!cold) await run(calls / 2);
const start = process.cpuUsage();
await run(calls);
const { user, system } = process.cpuUsage(start);
console.log(((user + system) * 1_000) / calls / items);
process.exit();
