import { command, type Registry } from 'seawall/commands';

export type ServiceName = 'catalog' | 'recommendations' | 'inventory' | 'payments';

/** What a shopper can do, and so how the gateway calls its services. */
export function createGateway(registry: Registry, urls: Readonly<Record<ServiceName, string>>) {
  async function ask(service: ServiceName, path: string, signal: AbortSignal, method = 'GET'): Promise<unknown> {
    const response = await fetch(urls[service] + path, { method, signal });
    const body = await response.json();
    if (!response.ok) throw new Error(`${service} answered ${response.status}`);
    return body;
  }

  registry.configure({
    defaults: { breaker: { consecutiveFailures: 5, breakMs: 2_500 }, statsWindowMs: 5_000 },
    groups: { Catalog: { timeoutMs: 300, retry: { retries: 2, delay: { baseMs: 50 } } } },
    pools: { Inventory: { maxConcurrent: 'adaptive' }, Payments: { maxConcurrent: 20, maxQueue: 20 } },
    alerts: { degraded: { when: 'errorRate', above: 0.3, forMs: 2_000 } },
  });

  const getProduct = command({
    name: 'getProduct',
    group: 'Catalog',
    registry,
    idempotent: true,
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
    run: ({ signal }, text: string) => ask('catalog', `/search/${text}`, signal),
    fallback: () => [],
  });
  const getRecommendations = command({
    name: 'getRecommendations',
    group: 'Recommendations',
    registry,
    priority: 'low',
    timeoutMs: 250,
    retry: { retries: 1 },
    run: ({ signal }, id: number) => ask('recommendations', `/for/${id}`, signal),
    fallback: () => ['the bestsellers'],
  });
  const checkStock = command({
    name: 'checkStock',
    group: 'Inventory',
    registry,
    priority: 'low',
    breaker: { failureRate: 0.8 },
    run: ({ signal }, id: number) => ask('inventory', `/stock/${id}`, signal),
    fallback: () => 'probably in stock',
  });
  const reserveStock = command({
    name: 'reserveStock',
    group: 'Inventory',
    registry,
    priority: 'critical',
    idempotent: false,
    timeoutMs: 3_000,
    run: ({ signal }, id: number) => ask('inventory', `/reservations/${id}`, signal, 'POST'),
  });
  const chargeCard = command({
    name: 'chargeCard',
    group: 'Payments',
    registry,
    priority: 'critical',
    idempotent: false,
    timeoutMs: 2_000,
    run: ({ signal }, id: number) => ask('payments', `/charges/${id}`, signal, 'POST'),
  });

  return {
    viewProduct: (id: number) => Promise.all([getProduct(id), checkStock(id), id % 3 === 0 && getRecommendations(id)]),
    search: (id: number) => searchProducts(`thing-${id}`),
    buy: (id: number) => reserveStock(id).then(() => chargeCard(id)),
  };
}
