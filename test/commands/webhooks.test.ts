// The server is real. Only the alerts' time is virtual, so a slow machine cannot time a delivery out.

import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, vi } from 'vitest';
import { command, type Registry } from '../../src/commands/index.js';
import type { VirtualClock } from '../../src/engine/testing/index.js';
import { heard, test, times } from '../support/commands.js';
import { fail, warnings } from '../support/core.js';

interface Post {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly body: { readonly status: string };
}

const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 60_000, interval: 5 });

/** Keeps each request open until the test answers it. */
async function receiver() {
  const posts: Post[] = [];
  const server = createServer(async (request, response) =>
    posts.push({ request, response, body: (await json(request)) as Post['body'] }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const post = (index: number) => until(() => posts[index]) as Promise<Post>;
  return { posts, post, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook` };
}

async function fire(registry: Registry, clock: VirtualClock, webhook: string): Promise<void> {
  onTestFinished(async () => void (await registry.shutdown()));
  command({ name: 'a', registry, run: fail });
  registry.configure({ alerts: { down: { when: 'circuitOpen', forMs: 0, webhook } } });
  registry.override({ command: 'a' }, { force: 'open' });
  await clock.advance(1_000);
}

/** Ends all three attempts of one delivery in the same way. */
async function failThrice(
  hook: Awaited<ReturnType<typeof receiver>>,
  clock: VirtualClock,
  end: (response: ServerResponse) => unknown,
) {
  for (let attempt = 0; attempt < 3; attempt++) {
    const { response } = await hook.post(attempt);
    // Time may move on only once the failure has arrived and the retry has set its timer.
    const setTimer = vi.spyOn(clock, 'setTimer').mockClear();
    end(response);
    if (attempt === 2) return;
    await until(() => setTimer.mock.calls.length > 0);
    await clock.advance(2_000);
  }
}

test('firing and resolving are each posted once as JSON, in order', async ({ registry, clock }) => {
  const hook = await receiver();
  await fire(registry, clock, hook.url);
  const since = clock.wallTime();
  registry.undo({ command: 'a' });
  await clock.advance(1_000);
  const { request, response, body } = await hook.post(0);
  expect([request.method, request.url, request.headers['content-type']]).toEqual(['POST', '/hook', 'application/json']);
  const alert = { type: 'alert', alert: 'down', when: 'circuitOpen', command: 'a', value: 1, since };
  expect(body).toEqual({ ...alert, status: 'firing', text: 'down is firing for command a: circuit open' });
  expect(hook.posts).toHaveLength(1);
  response.end();
  expect((await hook.post(1)).body).toEqual({ ...alert, status: 'resolved', text: 'down has resolved for command a' });
});

test('a post has the main error and the fallback’s, in text that calls no channel', async ({ registry, clock }) => {
  const hook = await receiver();
  onTestFinished(async () => void (await registry.shutdown()));
  const run = () => Promise.reject(new Error('<!channel> @all token=private'));
  await times(10, command({ name: 'a', registry, run, fallback: fail, breaker: false }));
  registry.configure({ alerts: { high: { when: 'fallbackRate', above: 0.5, forMs: 0, webhook: hook.url } } });
  await clock.advance(1_000);
  expect((await hook.post(0)).body).toMatchObject({
    error: 'Error: <!channel> @all token=*',
    fallbackError: 'Error: boom',
    userErrorRate: 1,
    text: 'high is firing for command a: fallbackRate is 100%, above 50%; users get errors in 100% of calls; main error: Error: ‹!channel› ＠all token=*; the fallback fails too: Error: boom',
  });
});

test('a webhook that answers 500 is tried three times and then reported', async ({ registry, clock }) => {
  const [hook, errors] = [await receiver(), heard(registry, 'webhookError')];
  await fire(registry, clock, hook.url);
  await failThrice(hook, clock, (response) => response.writeHead(500).end());
  await until(() => errors.length);
  expect(errors).toEqual([{ type: 'webhookError', alert: 'down', error: new Error('The webhook answered 500') }]);
  expect(hook.posts).toHaveLength(3);
});

test('without a listener, a dropped connection is a warning that leaves out the address', async ({
  registry,
  clock,
}) => {
  const [hook, seen] = [await receiver(), warnings()];
  await fire(registry, clock, hook.url);
  await failThrice(hook, clock, (response) => response.destroy());
  await until(() => seen.length);
  expect(seen.map(({ message }) => message)).toEqual(['The webhook of the alert "down" could not be reached']);
});

test('a redirect is not followed', async ({ registry, clock }) => {
  const [hook, errors] = [await receiver(), heard(registry, 'webhookError')];
  await fire(registry, clock, hook.url);
  await failThrice(hook, clock, (response) => response.writeHead(307, { location: '/elsewhere' }).end());
  await until(() => errors.length);
  expect(hook.posts.map(({ request }) => request.url)).toEqual(['/hook', '/hook', '/hook']);
});

test('a silent webhook touches no call, is given up on, and does not hold up a shutdown', async ({
  registry,
  clock,
}) => {
  const [hook, errors] = [await receiver(), heard(registry, 'webhookError')];
  await fire(registry, clock, hook.url);
  const first = await hook.post(0);
  expect(await command({ name: 'b', registry, run: () => 1 })()).toBe(1);
  await clock.advance(6_000);
  await until(() => first.response.destroyed);
  const second = await hook.post(1);
  await registry.shutdown();
  await until(() => second.response.destroyed);
  expect([errors, clock.pendingTimers]).toEqual([[], 0]);
});
