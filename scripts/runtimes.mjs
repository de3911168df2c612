// Runs the whole suite on each Node version, and the portable checks on Bun and Deno. Chromium is part of the suite.
// Arguments choose runtimes. Those that are not on the PATH come from conda-forge, through micromamba.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { startServer } from '../test/runtimes/server.mjs';

const { urls, close } = await startServer();
const portable = ['test/runtimes/main.mjs', JSON.stringify(urls)];
const node = (major) => ({
  program: 'node',
  version: `v${major}.`,
  conda: `nodejs=${major}`,
  args: ['node_modules/vitest/vitest.mjs', 'run', '--reporter=dot'],
});

const RUNTIMES = {
  node20: node(20),
  node24: node(24),
  node26: node(26),
  bun: { program: 'bun', version: '', conda: 'bun', args: portable },
  deno: {
    program: 'deno',
    version: '',
    conda: 'deno',
    args: ['run', '--no-lock', '--allow-net=127.0.0.1', '--allow-read=.', '--allow-env', '--allow-sys', ...portable],
  },
};

const versionOf = (program, env) => spawnSync(program, ['--version'], { env, encoding: 'utf8' }).stdout?.split('\n')[0];

function environmentFor(name) {
  const { program, version, conda } = RUNTIMES[name];
  const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
  if (versionOf(program, env)?.startsWith(version)) return env;
  const prefix = resolve('node_modules/.cache/runtimes', name);
  if (!existsSync(`${prefix}/bin/${program}`)) {
    console.log(`Installing ${conda} from conda-forge`);
    const { status } = spawnSync(
      'micromamba',
      ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', conda],
      { stdio: 'inherit' },
    );
    if (status !== 0) throw new Error(`Put ${conda} on the PATH, or install micromamba so that it can be fetched`);
  }
  return { ...env, PATH: `${prefix}/bin${delimiter}${env.PATH}` };
}

const results = [];
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(RUNTIMES)) {
  try {
    if (!Object.hasOwn(RUNTIMES, name)) throw new Error(`The runtimes are ${Object.keys(RUNTIMES).join(', ')}`);
    const { program, args } = RUNTIMES[name];
    const env = environmentFor(name);
    const [code] = await once(spawn(program, args, { env, stdio: 'inherit' }), 'exit');
    if (code !== 0) throw new Error(`${versionOf(program, env)} ended with ${code}`);
    results.push(`${name}: passed on ${versionOf(program, env)}`);
  } catch (error) {
    results.push(`${name}: FAILED. ${error.message}`);
    process.exitCode = 1;
  }
}
close();
console.log(`\n${results.join('\n')}`);
