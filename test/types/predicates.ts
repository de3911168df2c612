// Predicates and events know the types that they are given.

import { expectTypeOf } from 'vitest';
import {
  cache,
  circuitBreaker,
  fallback,
  handle,
  handleResult,
  hedge,
  type Outcome,
  partitioned,
  retry,
  TimeoutError,
  timeout,
  wrap,
} from '../../src/index.js';

interface Reply {
  readonly busy: boolean;
}
declare class HttpError extends Error {
  readonly status: number;
}
declare function ask(): Promise<Reply & { readonly id: number }>;
type Answer = Awaited<ReturnType<typeof ask>>;

const transient = handle(HttpError, (error) => error.status >= 500)
  .or(TimeoutError, (error) => error.policy === 'db')
  .orResult((reply: Reply) => reply.busy)
  .except(HttpError, (error) => error.status === 501);
// @ts-expect-error The condition gets an instance of the class.
handle(TimeoutError, (error) => error.status === 500);
// @ts-expect-error Objects would be compared by identity.
handleResult({ busy: true });

// A result predicate limits the work to that result, through any wrap, and keeps the work's own type.
const policy = wrap(timeout({ ms: 1 }), wrap(partitioned(() => retry({ handle: transient }))));
expectTypeOf(policy.execute(ask)).toEqualTypeOf<Promise<Answer>>();
// @ts-expect-error Not a Reply.
policy.execute(() => 'text');
// @ts-expect-error Not a Reply.
policy.executeSync(() => 'text');
// @ts-expect-error Not a Reply.
policy.protect(async () => 'text');
// @ts-expect-error Not a Reply.
circuitBreaker({ handle: transient }).execute(() => 1);
// @ts-expect-error Not a Reply.
hedge({ delayMs: 1, handle: transient }).execute(() => 1);
// @ts-expect-error Not a Reply.
fallback({ value: null, handle: transient }).execute(() => 1);
// @ts-expect-error Not a Reply.
cache({ ttlMs: 1, when: (reply: Reply) => !reply.busy }).execute(() => 1);

// Policies written inside the wrap's own call are checked as well.
const inline = wrap(fallback({ value: null }), retry({ handle: transient }), timeout({ ms: 1 }));
expectTypeOf(inline.execute(ask)).toEqualTypeOf<Promise<Answer | null>>();
// @ts-expect-error Not a Reply.
inline.execute(() => 1);

// The work must suit every predicate of the stack.
const both = wrap(policy, circuitBreaker({ handle: handleResult((row: { id: number }) => row.id < 0) }));
expectTypeOf(both.execute(ask)).toEqualTypeOf<Promise<Answer>>();
// @ts-expect-error It has no id.
both.execute(() => ({ busy: true }));

// Predicates on errors or on plain values limit nothing.
expectTypeOf(retry({ handle: handle(HttpError).orResult(null) }).execute(ask)).toEqualTypeOf<Promise<Answer>>();

// The result type reaches the other callbacks.
retry({
  handle: transient,
  delay: ({ outcome }) => Number(expectTypeOf(outcome).toEqualTypeOf<Outcome<Reply>>()),
  discard: (reply) => expectTypeOf(reply).toEqualTypeOf<Reply>(),
  onRetry: ({ outcome }) => expectTypeOf(outcome).toEqualTypeOf<Outcome<Reply>>(),
});
retry<Reply>({ handle: (outcome) => outcome.ok && outcome.value.busy });

// Events narrow by type, and a single policy has only its own.
retry().on((event) => expectTypeOf(event.type).toEqualTypeOf<'retry' | 'giveUp'>());
policy.on((event) => event.type === 'retry' && expectTypeOf(event.delayMs).toBeNumber());
// @ts-expect-error Not every event has a delay.
policy.on((event) => event.delayMs);
expectTypeOf(policy.on(() => {})).toExtend<Disposable>();

// A callback beside an inline predicate gets the predicate's result type.
retry({
  handle: handleResult((response: Response) => !response.ok),
  onRetry: ({ outcome }) => outcome.ok && outcome.value.status,
});
