import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { readApi } from '../../scripts/reference/read.mjs';
import { expectLowestToWork } from './lowest.js';
import { copyOfSources, Project, root } from './project.js';
import { expectWholeProduct } from './uses.js';

const entries = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => `seawall${path.slice(1)}`);
/** The others are handed the user's client or framework, and load nothing of it. */
const PEERS: Record<string, string> = {
  'seawall/grpc': '@grpc/grpc-js',
  'seawall/prometheus': 'prom-client',
  'seawall/otel': '@opentelemetry/api',
};
const NEST = ['@nestjs/common', '@nestjs/core', 'rxjs'];
const bin = (name: string) => join(root, 'node_modules', '.bin', name);

const project = new Project();
let sources: Project;
let tarball: string;

beforeAll(async () => {
  sources = await copyOfSources();
  symlinkSync(join(root, 'node_modules'), join(sources.path, 'node_modules'), 'junction');
  await sources.run('npm', 'pack');
  tarball = join(sources.path, `seawall-${manifest.version}.tgz`);
  await project.install(tarball);
});

afterAll(() => {
  project.remove();
  sources.remove();
});

test('each entry point loads by import and by require with only its own peer, and has the declared values', async () => {
  const declared = new Map(readApi().map(({ name, exports }) => [name, exports.filter(({ isValue }) => isValue)]));
  for (const entry of entries) {
    const nest = entry === 'seawall/nest';
    await project.withPackages(nest ? NEST : PEERS[entry] ? [PEERS[entry]] : [], async () => {
      const print = (module: string) => `console.log(Object.keys(${module}).sort().join(' '))`;
      const imported = await project.run('node', '--input-type=module', '-e', print(`await import('${entry}')`));
      // Without the flag, as under Jest, it is the CommonJS build that is loaded.
      // Nest 12 cannot itself be loaded so. lowest.ts loads that build with an earlier Nest.
      const flags = nest ? [] : ['--no-experimental-require-module'];
      expect(await project.run('node', ...flags, '-e', print(`require('${entry}')`))).toBe(imported);
      // Error trackers and Nest show a class by its name, which a bundler may change.
      const renamed = `Object.entries(await import('${entry}')).filter(([key, { name }]) => name && name !== key)`;
      const names = await project.run(
        'node',
        '--input-type=module',
        '-e',
        `console.log(${renamed}.map(([key]) => key))`,
      );
      expect(names).toBe('[]');
      expect(imported).toBe(
        declared
          .get(entry)
          ?.map(({ name }) => name)
          .sort()
          .join(' '),
      );
    });
  }
});

test.for(Object.entries(PEERS))('%s without its peer says that %s is missing', async ([entry, peer]) => {
  const imported = await project.try('node', '--input-type=module', '-e', `import '${entry}'`);
  const required = await project.try('node', '--no-experimental-require-module', '-e', `require('${entry}')`);
  expect(imported.output).toContain(`Cannot find package '${peer}'`);
  expect(required.output).toContain(`Cannot find module '${peer}'`);
});

test('the program names the Redis clients if neither is there', async () => {
  const { code, output } = await project.try(
    'npx',
    '--offline',
    'seawall',
    'dashboard',
    '--redis',
    'redis://127.0.0.1:1',
  );
  expect([code, output]).toEqual([1, expect.stringContaining('npm install ioredis')]);
});

test('import and require give one copy, and so one shared registry', async () => {
  const script =
    "import('seawall/commands').then(({ registry }) => console.log(registry === require('seawall/commands').registry))";
  expect(await project.run('node', '-e', script)).toBe('true');
});

test('and so does a bundle that does both', async () => {
  project.write('required.cjs', "module.exports = require('seawall/commands');");
  project.write(
    'both.mjs',
    "import { registry } from 'seawall/commands'; import required from './required.cjs'; console.log(registry === required.registry);",
  );
  for (const platform of ['node', 'browser']) {
    await project.run(bin('esbuild'), 'both.mjs', '--bundle', `--platform=${platform}`, '--outfile=bundle.cjs');
    expect(await project.run('node', 'bundle.cjs')).toBe('true');
  }
});

test('workers, the dashboard and the program work', () => expectWholeProduct(project));

test.for([[['es2023']], [['es2023', 'dom']]])(
  'with %j, TypeScript infers results in ES modules and in CommonJS, and finds no fault in any declaration',
  async ([lib]) => {
    const source = `${entries.map((entry) => `import '${entry}';`).join('\n')}
import { fallback, retry, wrap } from 'seawall';
import { command } from 'seawall/commands';
export const answer: Promise<number | null> = wrap(fallback({ value: null }), retry()).execute(() => 1);
// @ts-expect-error: the fallback's value is part of the result.
export const narrow: Promise<number> = wrap(fallback({ value: null }), retry()).execute(() => 1);
// @ts-expect-error: the argument is a number.
command({ name: 'typed', run: (_, id: number) => id })('7');
`;
    project.write('typed.mts', source);
    project.write('typed.cts', source);
    const compilerOptions = {
      strict: true,
      exactOptionalPropertyTypes: true,
      module: 'nodenext',
      lib,
      types: ['node'],
      noEmit: true,
    };
    project.write('tsconfig.json', JSON.stringify({ compilerOptions, files: ['typed.mts', 'typed.cts'] }));
    const { output } = await project.withPackages(
      [...Object.values(PEERS), ...NEST, 'fastify', 'hono', '@types/node'],
      () => project.try(bin('tsc'), '--pretty', 'false'),
    );
    // The peers' own declarations are not ours to mend.
    expect(output.split('\n').filter((line) => /^(typed|node_modules\/seawall|error)/.test(line))).toEqual([]);
  },
);

test('the lowest versions that the package allows compile and work', () => expectLowestToWork(tarball, entries));

test('no declaration has the type any', () => {
  const dist = join(project.path, 'node_modules/seawall/dist/esm');
  const declarations = readdirSync(dist, { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.d.ts'),
  );
  const code = (name: string) => readFileSync(join(dist, name), 'utf8').replace(/\/\*.*?\*\//gs, '');
  expect(declarations.length).toBeGreaterThan(100);
  expect(declarations.filter((name) => /\bany\b/.test(code(name)))).toEqual([]);
});

test('publint and attw find nothing', async () => {
  expect(await project.run(bin('publint'), 'run', tarball, '--strict')).toMatch(/All good|Suggestions/);
  expect(await project.run(bin('attw'), tarball)).toContain('No problems found');
});
