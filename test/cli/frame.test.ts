import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { BIN, seawall } from './program.js';

test.for(['--version', '-v'])("%s prints the package's version", async (flag) => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(await seawall(flag)).toEqual({ code: 0, out: `${version}\n`, err: '' });
});

test.for([
  ['--help', /^Usage: seawall <command>.*check.*simulate.*dashboard.*Exit codes/s],
  ['help', /^Usage: seawall <command>/],
  ['help check', /^Usage: seawall check .*--strict/s],
  ['simulate missing.yaml -h', /^Usage: seawall simulate .*--out/s],
  ['dashboard --help', /^Usage: seawall dashboard /],
] as const)('seawall %s prints help', async ([args, text]) => {
  expect(await seawall(...args.split(' '))).toEqual({ code: 0, out: expect.stringMatching(text), err: '' });
});

test.for([
  ['', 'seawall: a command is missing\n\nUsage:'],
  ['simulat', 'seawall: there is no command "simulat"; did you mean simulate?'],
  ['constructor', 'seawall: there is no command "constructor"; see seawall --help'],
  ['check', 'seawall check: the configuration file is missing\nSee seawall check --help'],
  ['check a b', 'it takes one configuration file, and got 2 other arguments'],
  ['check a --jsn', "Unknown option '--jsn'\n"],
  ['simulate a --out', "Option '--out <value>' argument missing"],
  ['simulate a.yaml --out a.yaml', '--out must name an .html file'],
] as const)('"seawall %s" is wrong usage', async ([args, text]) => {
  const ending = await seawall(...args.split(' ').filter(Boolean));
  expect(ending).toEqual({ code: 2, out: '', err: expect.stringContaining(text) });
});

test.for(['check', 'simulate'])('%s fails on a missing file, with one line', async (name) => {
  const err = `seawall ${name}: missing.yaml cannot be read: there is no such file\n`;
  expect(await seawall(name, 'missing.yaml')).toEqual({ code: 1, out: '', err });
});

test('the program says what runs it', () => {
  expect(readFileSync(BIN, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
});
