import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { bulkhead } from 'seawall';

export type Mood = 'healthy' | 'overloaded' | 'failing' | 'rationing';

export interface Service {
  readonly url: string;
  setMood(mood: Mood): void;
  close(): void;
}

const WORKERS = 40;
export const QUOTA_PER_SECOND = 15;

/** Says whether one more call is within this second's quota. */
function newQuota(): () => boolean {
  let [second, used] = [0, 0];
  return () => {
    const now = Math.floor(performance.now() / 1_000);
    if (now !== second) [second, used] = [now, 0];
    return ++used <= QUOTA_PER_SECOND;
  };
}

/** A real HTTP server on loopback that takes about `typicalMs` to answer, and can be made to misbehave. */
export async function startService(typicalMs: number): Promise<Service> {
  let mood: Mood = 'healthy';
  // Like most servers it queues what it cannot serve, and serves it even if the client has left.
  const workers = bulkhead({ maxConcurrent: WORKERS, maxQueue: 300 });
  const work = (): Promise<void> => sleep(typicalMs * (0.6 - 0.4 * Math.log(1 - Math.random())));
  const withinQuota = newQuota();

  const server = createServer(async (request, response) => {
    if (mood === 'rationing' && !withinQuota()) {
      response.writeHead(429, { 'retry-after': '1' }).end();
      return;
    }
    const served = await workers.execute(work).then(
      () => mood !== 'failing',
      () => false,
    );
    response.writeHead(served ? 200 : 503).end(JSON.stringify({ path: request.url }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    setMood(next) {
      mood = next;
      workers.update({ maxConcurrent: mood === 'overloaded' ? 2 : WORKERS });
    },
    close: () => server.close().closeAllConnections(),
  };
}
