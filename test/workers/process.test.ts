// Whole programs against dist/, on the real clock.

import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const work = JSON.stringify(new URL('./fixtures/work.mjs', import.meta.url));

const FORMATS = {
  module: `import { command } from './dist/esm/commands/index.js'; import { inWorker } from './dist/esm/workers/index.js';`,
  commonjs: `const { command } = require('./dist/cjs/commands'); const { inWorker } = require('./dist/cjs/workers');`,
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
    const output = await promisify(execFile)(process.execPath, args, { cwd: root, timeout: 25_000 });
    expect(output).toEqual({ stdout: 'started\nTimeoutError\nE_QUOTA\nidle\n', stderr: '' });
  },
);
