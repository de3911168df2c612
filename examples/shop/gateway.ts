import { command, type Registry } from 'seawall/commands';
import { ensureOk } from 'seawall/fetch';

export type ServiceName = 'catalog' | 'recommendations' | 'inventory' | 'payments';

/**
 * What a shopper can do, and so how the gateway calls its services. It says only what seawall cannot find out: what is
 * safe to repeat, what matters most, and what will do instead. There is no timeout, threshold, pool size or retry count.
 */
export function createGateway(registry: Registry, urls: Readonly<Record<ServiceName, string>>) {
  async function ask(service: ServiceName, path: string, signal: AbortSignal, method = 'GET'): Promise<unknown> {
    // The error of `ensureOk` carries the status and headers, which tell a quota from an outage.
    return ensureOk(await fetch(urls[service] + path, { method, signal })).json();
  }

  registry.configure({ alerts: { degraded: { when: 'errorRate', above: 0.1, forMs: 1_000 } } });

  const getProduct = command({
    name: 'getProduct',
    group: 'Catalog',
    registry,
    idempotent: true,
    retry: true,
    run: ({ signal }, id: number) => ask('catalog', `/products/${id}`, signal),
    cacheKey: (id) => id,
    cache: { ttlMs: 1_000, staleIfErrorMs: 60_000 },
    fallback: (_, id) => ({ id, name: 'Unavailable' }),
  });
  const searchProducts = command({
    name: 'searchProducts',
    group: 'Catalog',
    registry,
    idempotent: true,
    retry: true,
    run: ({ signal }, text: string) => ask('catalog', `/search/${text}`, signal),
    fallback: () => [],
  });
  const getRecommendations = command({
    name: 'getRecommendations',
    group: 'Recommendations',
    registry,
    priority: 'low',
    idempotent: true,
    retry: true,
    run: ({ signal }, id: number) => ask('recommendations', `/for/${id}`, signal),
    fallback: () => ['the bestsellers'],
  });
  const checkStock = command({
    name: 'checkStock',
    group: 'Inventory',
    registry,
    priority: 'low',
    run: ({ signal }, id: number) => ask('inventory', `/stock/${id}`, signal),
    fallback: () => 'probably in stock',
  });
  const reserveStock = command({
    name: 'reserveStock',
    group: 'Inventory',
    registry,
    priority: 'critical',
    idempotent: false,
    run: ({ signal }, id: number) => ask('inventory', `/reservations/${id}`, signal, 'POST'),
  });
  const chargeCard = command({
    name: 'chargeCard',
    group: 'Payments',
    registry,
    priority: 'critical',
    idempotent: false,
    run: ({ signal }, id: number) => ask('payments', `/charges/${id}`, signal, 'POST'),
  });

  return {
    viewProduct: (id: number) => Promise.all([getProduct(id), checkStock(id), id % 3 === 0 && getRecommendations(id)]),
    search: (id: number) => searchProducts(`thing-${id}`),
    buy: (id: number) => reserveStock(id).then(() => chargeCard(id)),
  };
}
