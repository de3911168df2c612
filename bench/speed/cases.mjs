export const STACK = ['fallback', 'retry', 'breaker', 'timeout', 'bulkhead'];

const LAYERS = {
  stack: STACK,
  open: ['breaker'],
  'open-fallback': ['fallback', 'breaker'],
  command: STACK,
  watched: STACK,
};

/** How many times as fast as the fastest peer each case must be. */
export const TARGETS = {
  retry: 1,
  breaker: 1,
  timeout: 2.5,
  bulkhead: 0.6,
  stack: 2,
  'stack+read': 2,
  'stack+caller': 12,
  'stack+1000': 1.2,
  'stack+caller+1000': 20,
  'stack+mixed': 2,
  open: 4,
  'open-fallback': 18,
  command: 1.3,
};

/**
 * A case is a base and modifiers. `read`: the work reads its signal. `caller`: all calls get one long-lived signal.
 * `1000`: so many are in flight. `mixed`: other stacks run first, so that the JIT has seen many shapes.
 */
export function parseCase(name) {
  const [base, ...modifiers] = name.split('+');
  const has = (modifier) => modifiers.includes(modifier);
  // Opossum has neither retries nor a signal for each call.
  const peers = has('read') || has('caller') || base === 'retry' ? ['cockatiel'] : ['cockatiel', 'opossum'];
  return {
    ours: base === 'command' || base === 'watched' ? base : 'seawall',
    peers: { command: ['opossum'], watched: ['command'] }[base] ?? peers,
    layers: LAYERS[base] ?? [base],
    open: base.startsWith('open'),
    read: has('read'),
    caller: has('caller'),
    mixed: has('mixed'),
    lanes: has('1000') ? 1_000 : 1,
    // Long enough to hold what a dashboard and a scrape do once a second.
    roundMs: base === 'watched' ? 1_000 : 40,
  };
}
