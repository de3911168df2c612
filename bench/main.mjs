// Runs the benchmarks, or those named as arguments, each in a fresh process. It fails if any misses a target.
import { spawnSync } from 'node:child_process';
import { availableParallelism, cpus } from 'node:os';
import { fileURLToPath } from 'node:url';

const ALL = [
  'speed',
  'features',
  'guards',
  'memory',
  'partitions',
  'crowds',
  'log',
  'map',
  'size',
  'simulator',
  'dashboard',
  'redis',
  'fleet',
];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : ALL;
const unknown = chosen.find((name) => !ALL.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". There are: ${ALL.join(', ')}`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
for (const name of chosen) {
  const { status } = spawnSync(
    process.execPath,
    ['--expose-gc', fileURLToPath(new URL(`./${name}.mjs`, import.meta.url))],
    { stdio: 'inherit' },
  );
  if (status !== 0) process.exitCode = 1;
}
