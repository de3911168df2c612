// Whole programs against dist/, on the real clock.

import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const work = JSON.stringify(new URL('./fixtures/work.mjs', import.meta.url));

const FORMATS = {
  module: `import { command } from './dist/esm/commands/index.js'; import { inWorker } from './dist/esm/commands/workers/index.js';`,
  commonjs: `const { command } = require('./dist/cjs/commands'); const { inWorker } = require('./dist/cjs/commands/workers');`,
};

const PROGRAM = `(async () => {
  const define = (name, timeoutMs) =>
    command({ name, timeoutMs, group: 'Work', pool: { threads: 2 }, run: inWorker(${work}, { export: name }) });
  const echo = define('default', Infinity);
  console.log(...(await echo('started')));
  console.log(await define('spin', 300)(new Int32Array(1)).catch((error) => error.name));
  console.log(await define('fail', Infinity)('custom').catch((error) => error.code));
  await Promise.all([echo(), define('beat', Infinity)(new Int32Array(1))]);
  console.log('idle');
})()`;

test.for(['module', 'commonjs'] as const)(
  'a %s program stays alive for its calls, outlives a busy loop and exits when its pool is idle',
  async (format) => {
    const args = [`--input-type=${format}`, '-e', FORMATS[format] + PROGRAM];
    const output = await promisify(execFile)(process.execPath, args, { cwd: root, timeout: 280_000 });
    expect(output).toEqual({ stdout: 'started\nTimeoutError\nE_QUOTA\nidle\n', stderr: '' });
  },
);

const HEAPS = `${FORMATS.commonjs}
const { Worker } = require('node:worker_threads');
(async () => {
  const define = (name, maxHeapMb) =>
    command({ name: name + maxHeapMb, timeoutMs: Infinity, pool: { threads: 2, maxHeapMb }, run: inWorker(${work}, { export: name }) });
  const [small, large, unset] = [64, 2048, undefined].map((mb) => define('heapLimitMb', mb));
  console.log(...(await Promise.all([small(), small(), large(), unset()])));
  console.log(await define('exhaust', 64)().catch((error) => error.code));
  new Worker(\`import(${work}).then((work) => console.log(work.heapLimitMb()))\`, { eval: true });
})()`;

test.for([
  ['a flag', ['--max-old-space-size=1024'], ''],
  ['NODE_OPTIONS', [], '--max_old_space_size=1024'],
] as const)('maxHeapMb holds under a limit from %s, which other threads keep', async ([, flags, NODE_OPTIONS]) => {
  const options = { cwd: root, timeout: 280_000, env: { ...process.env, NODE_OPTIONS, FORCE_COLOR: '0' } };
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, '-e', HEAPS], options);
  expect(stdout).toBe('64 64 2048 1024\nERR_WORKER_OUT_OF_MEMORY\n1024\n');
});

test('a thread that exits as it starts fails the call, instead of leaving it to wait for ever', async () => {
  const preload = fileURLToPath(new URL('./fixtures/exit-in-thread.cjs', import.meta.url));
  const program = `${FORMATS.commonjs}
command({ name: 'a', timeoutMs: Infinity, run: inWorker(${work}) })().catch((error) => console.log(error.message))`;
  const options = { cwd: root, timeout: 280_000 };
  const { stdout } = await promisify(execFile)(process.execPath, ['--require', preload, '-e', program], options);
  expect(stdout).toBe('The threads of the pool "a" cannot start: Error: One exited as it started\n');
});

test("a timeout stops a busy loop whose command is from the package's other build", async () => {
  const program = `import { createRequire } from 'node:module';
import { inWorker } from './dist/esm/commands/workers/index.js';
const { command } = createRequire(import.meta.url)('./dist/cjs/commands');
const define = (name, timeoutMs) =>
  command({ name, timeoutMs, group: 'Work', pool: { threads: 1 }, run: inWorker(${work}, { export: name }) });
const echo = define('default', Infinity);
await echo();
console.log(await define('spin', 300)(new Int32Array(1)).catch((error) => error.name), ...(await echo('next')));`;
  const options = { cwd: root, timeout: 280_000 };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options);
  expect(stdout).toBe('TimeoutError next\n');
});
