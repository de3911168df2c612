import { once } from 'node:events';
import express, { type ErrorRequestHandler, type Request, type Response } from 'express';
import { register } from 'prom-client';
import { bulkhead, handle, partitioned, rateLimit, SeawallError, wrap } from 'seawall';
import { command, registry } from 'seawall/commands';
import { registerMetrics } from 'seawall/prometheus';
import { guard } from 'seawall/server';

class NotFound extends Error {}

// Plain fetch, because the commands already retry and break. resilientFetch inside them would do both a second time.
async function get(url: string, signal: AbortSignal) {
  const response = await fetch(url, { signal });
  if (response.ok) return response;
  await response.body?.cancel();
  throw response.status === 404 ? new NotFound() : new Error(`${url} answered ${response.status}`);
}

/** Aborts when the client leaves before its answer is complete. */
function whileConnected(res: Response) {
  const controller = new AbortController();
  res.once('close', () => res.writableFinished || controller.abort());
  return controller.signal;
}

const answerError: ErrorRequestHandler = (error, _req, res, _next) => {
  if (res.headersSent) res.destroy();
  else if (error instanceof NotFound) res.sendStatus(404);
  else if (error instanceof URIError) res.sendStatus(400);
  else res.sendStatus(error instanceof SeawallError ? 503 : 502);
};

/** The gateway's routes. The timeouts, retries, breakers and cache times of its commands are in seawall.yaml. */
export function createGateway(upstreams: { catalog: string; warehouse: string }) {
  const price = async (source: 'catalog' | 'warehouse', path: string, signal: AbortSignal) => {
    const { cents } = (await (await get(upstreams[source] + path, signal)).json()) as { cents: number };
    return { cents, source };
  };

  const getListPrice = command({
    name: 'getListPrice',
    group: 'Warehouse',
    idempotent: true,
    ignore: handle(NotFound),
    run: ({ signal }, sku: string) => price('warehouse', `/list-prices/${encodeURIComponent(sku)}`, signal),
  });

  // When the catalog fails: its last answer, else the warehouse's list price, else no price.
  const getPrice = command({
    name: 'getPrice',
    group: 'Catalog',
    idempotent: true,
    ignore: handle(NotFound),
    run: ({ signal }, sku: string) => price('catalog', `/prices/${encodeURIComponent(sku)}`, signal),
    cacheKey: (sku) => sku,
    fallback: [({ signal }, sku) => getListPrice.with({ signal })(sku), () => ({ cents: null, source: 'none' })],
  });

  const trackOrder = command({
    name: 'trackOrder',
    group: 'Warehouse',
    idempotent: true,
    async *stream({ signal }, order: string) {
      yield* (await get(`${upstreams.warehouse}/tracking/${encodeURIComponent(order)}`, signal)).body ?? [];
    },
  });

  registerMetrics();
  const app = express();

  // These two come before the guard, so that a busy gateway does not look dead.
  app.get('/metrics', async (_req, res) => void res.type(register.contentType).send(await register.metrics()));
  app.get('/ready', (_req, res) => {
    const health = registry.health({ requires: ['Warehouse'] });
    res.status(health.ready ? 200 : 503).json(health);
  });

  const admission = wrap(
    partitioned(() => rateLimit({ rate: 100, perMs: 60_000 })),
    bulkhead({ maxConcurrent: 100, maxQueue: 100, queueTimeoutMs: 1_000 }),
  );
  app.use(guard(admission, { partition: (req: Request) => req.ip }));

  app.get('/prices/:sku', async (req, res) => {
    res.json(await getPrice.with({ signal: whileConnected(res) })(req.params.sku));
  });
  app.get('/orders/:order/tracking', async (req, res) => {
    const signal = whileConnected(res);
    res.type('application/x-ndjson');
    // Not stream.pipeline: after a fault before the first chunk, it drops the connection and no status is sent.
    for await (const chunk of trackOrder.with({ signal })(req.params.order)) {
      if (!res.write(chunk)) await once(res, 'drain', { signal });
    }
    res.end();
  });
  app.use(answerError);
  return app;
}
