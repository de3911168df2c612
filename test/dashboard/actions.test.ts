import { describe, expect, onTestFinished, vi } from 'vitest';
import { command, createRegistry, type Registry } from '../../src/commands/index.js';
import { answerOf } from '../../src/tools/dashboard/answer.js';
import { reportsOf } from '../../src/tools/dashboard/reports.js';
import { until } from '../http/support.js';
import { cutOff } from '../redis/support.js';
import { test } from '../support/commands.js';
import { act, ask, bearer, serveDashboard, startFleet, statusOf, TOKEN } from './support.js';

// An answer waits only so long for the processes, which on a machine that stalls is not long enough.
vi.mock('../../src/tools/dashboard/reports.js', async (original) => {
  const real = await original<typeof import('../../src/tools/dashboard/reports.js')>();
  const awaitReports: typeof real.awaitReports = (feed, revision) => real.awaitReports(feed, revision, 60_000);
  return { ...real, awaitReports };
});

const A = { command: 'a' };
const set = (target: object, settings: object, more?: object) => ({ action: 'set', target, settings, ...more });
const snapshotAt = async (url: string) => (await ask(`${url}/api/snapshot`)).json;

function define(registry: Registry): void {
  command({ name: 'a', group: 'g', registry, run() {} });
  command({ name: 'b', group: 'g', registry, idempotent: true, run() {} });
}

async function ofRegistry(registry: Registry) {
  define(registry);
  return serveDashboard({ registry, token: TOKEN });
}

async function ofFleet() {
  const { member, viewer, ...rest } = await startFleet();
  const [one, two] = [await member('one'), await member('two')];
  for (const each of [one, two]) {
    define(each.registry);
    each.registry.on('configError', () => {});
    await each.join();
  }
  return { ...(await serveDashboard({ fleet: viewer, token: TOKEN })), one, ...rest };
}

describe.each([
  ['a registry', ofRegistry],
  ['a fleet', ofFleet],
])('for %s', (_, serve) => {
  test('a change on an old view is a conflict, and the second to ask for the same is told', async ({ registry }) => {
    const { url } = await serve(registry);
    const { revision } = await snapshotAt(url);
    const first = await act(url, set(A, { force: 'open' }, { revision, by: 'first' }));
    const again = await act(url, set(A, { force: 'open' }, { revision }));
    expect([again.status, again.json]).toEqual([
      409,
      {
        error: 'commands.a.force was already set to "open" by first (127.0.0.1)',
        already: true,
        revision: first.json.revision,
      },
    ]);
    const seen = { revision: first.json.revision };
    expect((await act(url, set(A, { force: 'open' }, seen))).json).toMatchObject({ outcome: 'unchanged', ...seen });
    await act(url, { action: 'undo', target: A });
    const late = await act(url, set(A, { force: 'closed' }, seen));
    expect([late.status, late.json.already, (await snapshotAt(url)).overrides]).toEqual([409, false, []]);
    expect((await act(url, set(A, { force: 'closed' }, { revision: late.json.revision }))).status).toBe(200);
  });

  test('the answer says where a change acts, and the timeline who made it', async ({ registry }) => {
    const { url } = await serve(registry);
    const told = async (action: object) => {
      const { outcome, notes } = (await act(url, action)).json;
      return `${outcome}: ${notes.join(' ').replace(' (in one, two)', '')}`;
    };
    expect(await told(set(A, { force: 'closed' }, { forMs: '2h', by: ' on\ncall ' }))).toMatch(/^done/);
    expect(await told(set(A, { force: 'closed' }, { forMs: '3h' }))).toContain(
      'It was set already (force = "closed" by on call (127.0.0.1)), so only its end has changed.',
    );
    expect(await told(set({ group: 'g' }, { force: 'open' }))).toMatch(
      /^partial: It acts .* force has no effect on a: its own override sets force to closed.$/,
    );
    expect(await told({ action: 'reset', target: { command: 'b' } })).toBe(
      'idle: No effect on b: it stays forced open.',
    );
    expect(await told({ action: 'undo', target: A, setting: 'force' })).toMatch(
      /^partial: .*Still overridden on a: the override of group g sets force to open.$/,
    );
    expect(await told(set({ command: 'aa' }, { force: 'open' }))).toBe(
      'idle: There is no command aa; did you mean a? The override is kept, and applies once there is one.',
    );
    const [entry] = (await snapshotAt(url)).timeline.filter(({ kind }: { kind: string }) => kind === 'change');
    expect(entry).toMatchObject({ target: A, text: 'Set force = closed for 2 h', by: 'on call (127.0.0.1)' });
  });
});

test('a view from before a restart is a conflict', async ({ registry, clock }) => {
  const { revision } = await snapshotAt((await ofRegistry(registry)).url);
  await clock.advance(1);
  const { url } = await ofRegistry(createRegistry({ clock }));
  for (const old of [revision, revision + 2]) {
    const { status, json } = await act(url, set(A, { force: 'open' }, { revision: old }));
    expect([status, json.error]).toEqual([409, expect.stringContaining('before a restart')]);
  }
});

test('the user that the host names takes the place of a typed name', async ({ registry }) => {
  define(registry);
  const operator = async ({ headers }: { headers: object }) => Object(headers)['x-user'];
  const { url } = await serveDashboard({ registry, token: TOKEN, operator });
  const headers = { ...bearer(), 'x-user': 'ops@example.com' };
  await act(url, set(A, { force: 'open' }, { by: 'someone else' }), headers);
  await act(url, set(A, { timeoutMs: 5 }, { by: 'ops@example.com' }));
  expect(registry.snapshot().overrides.map(({ by }) => by)).toEqual(['ops@example.com', 'ops@example.com (127.0.0.1)']);
  expect((await ask(`${url}/api/access`, { headers })).json.user).toBe('ops@example.com');
});

test.for([
  [{ forMs: 'soon' }, 'forMs must be'],
  [{ forMs: -1 }, 'forMs must be'],
  [{ action: 'undo', forMs: 5 }, 'forMs must be left out'],
  [{ until: 5 }, '"until" is unknown'],
  [{ by: 'x'.repeat(61) }, 'by must be at most 60'],
] as const)('an action with %j is refused', async ([more, error], { registry }) => {
  const { url } = await ofRegistry(registry);
  const { status, json } = await act(url, set(A, { force: 'open' }, more));
  expect([status, json.error, registry.snapshot().overrides]).toEqual([400, expect.stringContaining(error), []]);
});

test('the processes that refuse a change are named', async () => {
  const { url, one } = await ofFleet();
  one.registry.configure({ defaults: { rateLimit: { rate: 5 } } }, { source: 'own' });
  expect((await act(url, set(A, { rateLimit: { burst: 9 } }))).json).toMatchObject({
    outcome: 'partial',
    missed: [{ setting: 'rateLimit', names: ['a'], processes: ['two'] }],
    notes: ['It acts in 1 of 2 processes.', expect.stringMatching(/on a \(in two\): it was refused .*rate/)],
  });
});

test('a process that is late, or runs 0.1.0, is not taken to have done it', () => {
  const effect = { reached: 1, missed: [] };
  const members = {
    quick: { applied: { revision: 5, effects: [[5, effect] as const] } },
    slow: { applied: { revision: 4, effects: [] } },
    old: {},
  };
  const action = { action: 'set', target: A, settings: {} } as const;
  expect(answerOf(action, { revision: 5, replaced: [], expiresAt: 9 }, reportsOf(members, 5))).toMatchObject({
    outcome: 'unconfirmed',
    notes: [
      'It is known to act in 1 of 3 processes.',
      'Not yet applied in slow.',
      expect.stringMatching(/^No word from old/),
      expect.stringContaining('ends on time only while Redis'),
    ],
  });
});

test('while Redis is away the routes answer 503 without a warning, and say whether a change may have been made', async () => {
  const { url, viewerClient } = await ofFleet();
  await snapshotAt(url);
  const warned = vi.spyOn(process, 'emitWarning');
  onTestFinished(() => warned.mockRestore());
  let mend = cutOff(viewerClient);
  for (const path of ['api/command?name=a', 'api/snapshot', 'api/command?name=a', 'hystrix.stream'])
    expect([path, await statusOf(`${url}/${path}`)]).toEqual([path, 503]);
  expect(await act(url, set(A, { force: 'open' }))).toMatchObject({ status: 503, json: { changed: false } });
  mend();
  await until(() => statusOf(`${url}/api/snapshot`)).toBe(200);

  mend = cutOff(viewerClient, 'replaces');
  const { status, json } = await act(url, set(A, { force: 'open' }));
  expect([status, json]).toEqual([503, { error: expect.stringContaining('may or may not have been stored') }]);
  expect(warned).not.toHaveBeenCalled();
});
