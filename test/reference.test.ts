import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { FOLDER, referencePages, undocumented } from '../scripts/reference/pages.mjs';
import { readApi } from '../scripts/reference/read.mjs';

const entries = readApi();
const pages = referencePages(entries);

/** From the heading to the next one. */
const section = (file: string, heading: string): string | undefined =>
  pages
    .get(`${FOLDER}/${file}`)
    ?.split('\n### ')
    .find((text: string) => text.startsWith(`${heading}\n`));

test.for([...pages.keys()])('%s is as `npm run tables` writes it', (path) => {
  expect(readFileSync(path, 'utf8')).toBe(pages.get(path));
});

test('the reference has no page left over', () => {
  expect(readdirSync(FOLDER).filter((name) => !pages.has(`${FOLDER}/${name}`))).toEqual([]);
});

test('every public name has a doc comment', () => {
  expect(undocumented(entries)).toEqual([]);
});

test('a public name without a comment is reported once, with its file', () => {
  const bare = { name: 'Bare', module: 'policies/bare', comment: { text: '', tags: [] } };
  expect(undocumented([{ exports: [bare] }, { exports: [bare] }])).toEqual(['Bare in src/policies/bare.ts']);
});

test('a word that the compiler takes for a tag is refused, since it cuts its comment short', () => {
  const comment = { text: 'For the errors of', tags: [{ name: 'grpc', text: '/grpc-js' }] };
  const grpc = { ...entries[0].exports[0], comment };
  expect(() => referencePages([{ ...entries[0], exports: [grpc] }])).toThrow('unknown tag "@grpc"');
});

test('a function has its signature, its comment and the page that teaches it', () => {
  const text = section('seawall.md', 'function retry');
  expect(text).toContain('function retry<T = unknown>(options?: RetryOptions<T>): RetryPolicy<T>;');
  expect(text).toContain('Runs the work again after a fault.');
  expect(text).toContain('[`RetryOptions`](#interface-retryoptions)');
  expect(text).toContain('(../policies/retry.md)');
});

test('a type has its own members with their defaults, and those that it inherits', () => {
  const options = section('seawall.md', 'interface HedgeOptions');
  expect(options).toContain('| `hedges?` | `number` | Attempts after the first. Default: 1. |');
  expect(options).toContain('| `clock?` | `Clock` |');
  expect(options).toContain('| `onHedge?` |');
  expect(section('seawall.md', 'interface HedgePolicy')).toMatch(/From \[`Policy`\].*`execute`/);
});

test('a union of strings is spelt out, and private members are left out', () => {
  expect(section('commands.md', 'type OutcomeName')).toContain("'shortCircuited'");
  const clock = section('testing.md', 'class VirtualClock');
  expect(clock).toContain('| `advance` |');
  expect(clock).not.toContain('#timers');
});

test('a name that two entry points export is described once', () => {
  expect(section('server.md', 'function loadShed')).toBeDefined();
  expect(section('hono.md', 'function loadShed')).toBeUndefined();
  expect(pages.get(`${FOLDER}/hono.md`)).toContain('[`loadShed`](server.md#function-loadshed)');
});
