// Type-checks and runs every sample of the documentation against dist/. The conventions are in support/samples.ts.

import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { firstMissing, type Page, parsePage, readPages, type Sample } from './support/samples.js';

const SAMPLE_LIMIT_MS = 20_000;
const COMPILE_LIMIT_MS = 120_000;
const MAIN = 'doc-sample';

const root = fileURLToPath(new URL('..', import.meta.url));
const pages = readPages(root);

const compilerOptions = {
  // Low enough that decorators and `using` are compiled to something Node 20 runs.
  target: 'es2022',
  lib: ['es2023', 'esnext.disposable', 'dom', 'dom.iterable', 'dom.asynciterable'],
  module: 'nodenext',
  types: ['node'],
  strict: true,
  skipLibCheck: true,
};

/** Nest's own decorators need these, so its page is compiled apart. */
const legacyDecorators = { experimentalDecorators: true, emitDecoratorMetadata: true };
const NEST = 'docs/nest.md/**/*';

vi.setConfig({ maxConcurrency: 3 });

/** `problem` is unset if the process exited with code 0 in time. */
function node(args: string[], cwd: string, timeout: number): Promise<{ problem?: string; out: string; err: string }> {
  const env = { ...process.env, NODE_OPTIONS: undefined, FORCE_COLOR: undefined };
  return new Promise((resolve) => {
    execFile(process.execPath, args, { cwd, env, timeout, killSignal: 'SIGKILL' }, (error, out, err) => {
      if (!error) resolve({ out, err });
      else if (error.killed) resolve({ problem: `did not end within ${timeout} ms`, out, err });
      else resolve({ problem: `ended with ${error.signal ?? `exit code ${error.code}`}`, out, err });
    });
  });
}

describe('samples', () => {
  /** Inside the checkout, so that `seawall` resolves through the package's own exports. */
  let workspace: string;
  /** The place in a page of each line of a written file. */
  const origins = new Map<string, (line: number) => string>();
  let compiled: Awaited<ReturnType<typeof node>>;

  const folderOf = (page: Page, sample: Sample): string => `${page.path}/${sample.line}`;

  function write(path: string, content: string): void {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), content);
  }

  beforeAll(async () => {
    mkdirSync(join(root, '.tmp/docs'), { recursive: true });
    workspace = mkdtempSync(join(root, '.tmp/docs/run-'));
    for (const page of pages) {
      for (const sample of page.samples) {
        for (const file of [...page.files, { name: `${MAIN}.ts`, content: sample.source, offset: 0 }]) {
          const path = posix.join(folderOf(page, sample), file.name);
          write(path, file.content);
          origins.set(path, (line) => `${page.path}:${line + file.offset}`);
        }
      }
    }
    write('tsconfig.json', JSON.stringify({ compilerOptions, exclude: [NEST] }));
    write(
      'nest.json',
      JSON.stringify({ compilerOptions: { ...compilerOptions, ...legacyDecorators }, include: [NEST] }),
    );
    const tsc = join(root, 'node_modules/typescript/bin/tsc');
    const compile = (project: string) => node([tsc, '-p', project, '--pretty', 'false'], workspace, COMPILE_LIMIT_MS);
    const [standard, legacy] = await Promise.all([compile('.'), compile('nest.json')]);
    compiled = standard.problem ? standard : legacy;
  }, COMPILE_LIMIT_MS + 10_000);

  afterAll(() => rmSync(workspace, { recursive: true, force: true }));

  test('type-check', () => {
    const { problem, out, err } = compiled;
    const located = out.replace(/^(.+?)\((\d+),\d+\)/gm, (place, path, line) => origins.get(path)?.(+line) ?? place);
    if (problem) expect.fail(`tsc ${problem}\n${located}${err}`);
  });

  for (const page of pages) {
    for (const sample of page.samples) {
      const place = `${page.path}:${sample.line}`;
      test.concurrent(`${place} runs`, { timeout: SAMPLE_LIMIT_MS + 10_000 }, async () => {
        const folder = join(workspace, folderOf(page, sample));
        const { problem, out, err } = await node([`${MAIN}.js`], folder, SAMPLE_LIMIT_MS);
        if (problem) expect.fail(`${place}: the sample ${problem}\n${out}${err}`);
        const missing = firstMissing(sample.expected, out);
        if (missing)
          expect.fail(`${page.path}:${missing.line}: expected "${missing.text}" next in the output:\n${out}`);
      });
    }
  }
});

test('relative links lead to files and headings that exist', () => {
  const broken = pages.flatMap((page) =>
    page.links
      .filter(({ text }) => {
        const [file, anchor] = decodeURI(text).split('#');
        const path = file ? posix.join(posix.dirname(page.path), file) : page.path;
        const anchors = pages.find((other) => other.path === path)?.anchors;
        return !existsSync(join(root, path)) || (anchor && anchors && !anchors.has(anchor));
      })
      .map(({ line, text }) => `${page.path}:${line}: ${text}`),
  );
  expect(broken).toEqual([]);
});

describe('reading a page', () => {
  const parse = (...lines: string[]): Page => parsePage('page.md', lines.join('\n'));

  test('keeps hidden and shown lines at their line numbers', () => {
    const page = parse('<!-- given', 'a;', '-->', '```ts', 'console.log(b); // => 1', '```', '<!-- then c; -->');
    expect(page.samples).toEqual([
      { line: 4, source: '\na;\n\n\nconsole.log(b); // => 1\n\n c; \n', expected: [{ line: 5, text: '1' }] },
    ]);
  });

  test('takes a named block as a file, and a quoted block as nothing', () => {
    const page = parse('```ts file=a.ts', 'a;', '```', '````md', '```ts', '[b](b.md)', '```', '````');
    expect(page).toMatchObject({ samples: [], links: [], files: [{ name: 'a.ts', content: 'a;\n', offset: 1 }] });
  });

  test('refuses a convention that would check nothing', () => {
    expect(() => parse('```ts', '```', 'Prose.', '<!-- then a; -->')).toThrow('page.md:4');
    expect(() => parse('```ts', 'a; // => 1', '```')).toThrow('page.md:2');
    expect(() => parse('```ts', 'a;')).toThrow('page.md:1');
    expect(() => parse('```ts excerpt', 'a;', '```')).toThrow('page.md:1');
  });

  test('wants expected values whole and in order', () => {
    const expected = ['1', '[ 2 ]'].map((text, line) => ({ line, text }));
    expect(firstMissing(expected, '1\n[\n  2\n]\n')).toBeUndefined();
    expect(firstMissing(expected, '10\n[ 2 ]\n')?.text).toBe('1');
    expect(firstMissing(expected, '[ 2 ]\n1\n')?.text).toBe('[ 2 ]');
  });
});
