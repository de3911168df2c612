import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newFolder } from '../config/folder.js';
import { seawall } from './program.js';

const OUTAGE = `seed: 1
durationMs: 60000
traffic: { ratePerSecond: 500, deadlineMs: 1000, clients: 1 }   # Poisson arrivals; each client has its own registry
dependency: { capacity: 20, latencyMs: { median: 20, p99: 80 }, failureRate: 0 }   # queues past capacity
incidents:                                                      # change the dependency or the traffic for a time
  - { fromMs: 10000, toMs: 20000, failureRate: 1 }
variants:                                                       # a command's settings, and its pool's under \`pool\`
  naive: { retry: { retries: 3, delay: 0, budget: false }, breaker: false }
  guarded: { retry: { retries: 3 }, pool: { maxConcurrent: adaptive } }
`;
const SMALL = `durationMs: 10s
traffic: { ratePerSecond: 100, deadlineMs: 1s }
dependency: { latencyMs: 10 }
`;

const file = (text: string): string => newFolder().write('scenario.yaml', text);
/** Whether a run is long enough for progress depends on the machine. */
const withoutProgress = (err: string): string => err.replace(/^Simulating: \d+%\n/gm, '');

test('--json prints the numbers of each variant and the choice, the same in every process', async () => {
  const path = file(OUTAGE);
  const [first, second] = [await seawall('simulate', path, '--json'), await seawall('simulate', '--json', path)];
  expect([first.code, withoutProgress(first.err), second.out]).toEqual([0, '', first.out]);
  const { variants, ...rest } = JSON.parse(first.out);
  expect([Object.keys(variants), Object.keys(rest)]).toEqual([['naive', 'guarded'], ['recommendation']]);
  const { naive, guarded } = variants;
  expect(Object.keys(naive).join(' ')).toBe(
    'calls successRate amplification peakSentPerSecond peakBacklog p50Ms p99Ms recoveryMs',
  );
  expect([naive.calls, guarded.calls]).toEqual([29_858, 29_858]);
  expect(naive.successRate).toBeCloseTo(5 / 6, 1);
  expect([naive.amplification > 1, guarded.amplification < 1]).toEqual([true, true]);
  expect(guarded.recoveryMs).toBeLessThanOrEqual(5_500);
});

test('the table has a row for each variant, and the choice and their mistakes under it', async () => {
  const { code, out } = await seawall(
    'simulate',
    file(`${SMALL}variants: { plain: , bad: { hedge: { delayMs: 20s } } }`),
  );
  expect([code, out]).toEqual([
    0,
    `variant  calls  in time  requests/call  peak load    p50    p99  recovery
plain    1,000  100.00%           1.00      116/s  10 ms  10 ms         -
bad      1,000  100.00%           1.00      116/s  10 ms  10 ms         -

A tie: choose "plain" or "bad", whichever is simpler.
- "plain" and "bad" answer about as many calls in time (100.00% and 100.00%). Nothing else tells them apart.
- First read the findings on the settings of "bad".

! bad: The hedge waits 20 s, but the first attempt times out after 10 s. Set delayMs near the dependency's p95.
`,
  ]);
});

test('a chain adds the requests per call at each hop and the wasted work, to the table and to the JSON', async () => {
  const path = file(`durationMs: 10s
traffic: { ratePerSecond: 10, deadlineMs: 1s }
services: [{ name: orders }, { name: 2nd stock }]
dependency: { latencyMs: 10, failureRate: 100% }
variants:
  apart:
    <<: &eager { retry: { retries: 1, delay: 0, budget: false }, breaker: false }
    hops: { sendError: false }
    services: { orders: *eager, 2nd stock: *eager }
  hasty:
    timeoutMs: 5
    breaker: false
    pool: { maxConcurrent: 100 }
    services: { orders: *eager, 2nd stock: *eager }
`);
  expect((await seawall('simulate', path)).out.split('\n\n')[1]).toBe(
    `requests/call at  orders  2nd stock  dependency  wasted work
apart               2.00       4.00        8.00        0.00%
hasty               1.00       1.00        2.00      100.00%`,
  );
  expect(JSON.parse((await seawall('simulate', path, '--json')).out).variants.apart).toMatchObject({
    amplification: 8,
    services: { orders: { amplification: 2 }, '2nd stock': { amplification: 4 } },
    wastedShare: 0,
  });
});

test.for([
  ['5s', /never\n\n/],
  ['10s', / -\n\n/],
] as const)('with an incident until %s of 10s, a variant that stays down shows %s', async ([toMs, text]) => {
  const more = `incidents: [{ fromMs: 1s, toMs: ${toMs}, failureRate: 1 }]\nvariants: { a: { breaker: { breakMs: 1m } } }`;
  expect((await seawall('simulate', file(SMALL + more))).out).toMatch(text);
});

test('--out writes the page, and leaves standard output to the figures', async () => {
  const page = newFolder().write('report.html', 'old');
  const { code, out, err } = await seawall('simulate', file(`${SMALL}variants: { a: }`), '--out', page, '--json');
  expect([code, JSON.parse(out).variants.a.successRate, withoutProgress(err)]).toEqual([0, 1, `Wrote ${page}\n`]);
  expect(readFileSync(page, 'utf8')).toMatch(/^<!doctype html>.*"name":"scenario"/s);
});

test('--out into a missing folder fails before the run', async () => {
  const page = newFolder().at('missing/report.html');
  expect(await seawall('simulate', file(`${SMALL}variants: { a: }`), '--out', page)).toEqual({
    code: 1,
    out: '',
    err: `seawall simulate: ${page} cannot be written: there is no such folder\n`,
  });
});

test('a bad scenario fails with the file, the path and the cure', async () => {
  const path = file(`${SMALL}variants: { a: { timeoutMS: 5 } }`);
  const err = expect.stringContaining(`${path}: variants.a.timeoutMS is unknown (set to 5); did you mean timeoutMs?`);
  expect(await seawall('simulate', path)).toEqual({ code: 1, out: '', err });
});
