// What a call resolves to. These files are only compiled, never run.

import { expectTypeOf } from 'vitest';
import {
  bulkhead,
  cache,
  circuitBreaker,
  definePolicy,
  fallback,
  hedge,
  type Policy,
  partitioned,
  rateLimit,
  retry,
  timeout,
  wrap,
} from '../../src/index.js';

interface User {
  readonly id: number;
}
interface Guest {
  readonly guest: true;
}
declare const guest: Guest;
declare function loadUser(): Promise<User>;
declare function listUsers(): AsyncIterable<User>;
declare function listGuests(): AsyncIterable<Guest>;

const plain = wrap(
  retry(),
  circuitBreaker(),
  timeout({ ms: 1 }),
  bulkhead({ maxConcurrent: 1 }),
  rateLimit({ rate: 1 }),
  cache({ ttlMs: 1 }),
  hedge({ delayMs: 1 }),
  partitioned(() => retry()),
  definePolicy((next) => next()),
);
const orGuest = fallback({ value: guest });

// Policies without a substitute leave the result alone.
expectTypeOf(plain.execute(loadUser)).toEqualTypeOf<Promise<User>>();
expectTypeOf(wrap().execute(loadUser)).toEqualTypeOf<Promise<User>>();
expectTypeOf(plain.executeSync(() => Date.now())).toEqualTypeOf<number>();
expectTypeOf(plain.stream(listUsers)).toEqualTypeOf<AsyncIterableIterator<User>>();

// A fallback widens it, from any depth and any position.
const deep = wrap(plain, wrap(wrap(wrap(wrap(wrap(wrap(plain, wrap(orGuest), plain)))))));
const wide = wrap(plain, plain, plain, plain, plain, plain, plain, plain, plain, plain, plain, plain, orGuest);
expectTypeOf(deep.execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
expectTypeOf(wide.execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
expectTypeOf(wrap(...[orGuest, retry()]).execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
expectTypeOf(wrap(fallback({ value: null }), deep).execute(loadUser)).toEqualTypeOf<Promise<User | Guest | null>>();
expectTypeOf(wrap(fallback({ value: guest }), retry()).execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
expectTypeOf(partitioned(() => deep).execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
expectTypeOf(orGuest.executeSync(() => Date.now())).toEqualTypeOf<number | Guest>();
// @ts-expect-error A policy with a substitute is not one without.
export const narrowed: Policy = deep;

// Each form of fallback.
expectTypeOf(fallback({ value: undefined }).execute(loadUser)).toEqualTypeOf<Promise<User | undefined>>();
expectTypeOf(fallback({ run: async () => guest }).execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
expectTypeOf(fallback({ run: ({ error }) => Promise.reject(error) }).execute(loadUser)).toEqualTypeOf<Promise<User>>();
const chain = fallback({ chain: [async () => guest, ({ errors }) => errors.length] });
expectTypeOf(chain.execute(loadUser)).toEqualTypeOf<Promise<User | Guest | number>>();
const stub = definePolicy<Guest>(() => ({ ok: true, value: guest }));
expectTypeOf(stub.execute(loadUser)).toEqualTypeOf<Promise<User | Guest>>();
// @ts-expect-error A custom policy must declare the values that it answers with.
definePolicy(() => ({ ok: true, value: guest }));

// In a stream, a substitute adds its items, or itself, or nothing.
expectTypeOf(deep.stream(listUsers)).toEqualTypeOf<AsyncIterableIterator<User | Guest>>();
expectTypeOf(fallback({ run: listGuests }).stream(listUsers)).toEqualTypeOf<AsyncIterableIterator<User | Guest>>();
expectTypeOf(fallback({ value: undefined }).stream(listUsers)).toEqualTypeOf<AsyncIterableIterator<User>>();
// @ts-expect-error A list is no async iterable.
plain.stream(() => [1]);

// The caller's data reaches the work with its type.
expectTypeOf(plain.execute(({ data }) => data, { data: guest })).toEqualTypeOf<Promise<Guest>>();
expectTypeOf(plain.execute(({ data }) => data)).toEqualTypeOf<Promise<undefined>>();

// protect keeps the parameters and `this`.
declare function find(this: Date, id: number, note?: string): User;
const guarded = deep.protect(find, (id) => ({ key: expectTypeOf(id).toBeNumber() && id }));
expectTypeOf(guarded).toEqualTypeOf<(this: Date, id: number, note?: string) => Promise<User | Guest>>();

// A partition's policy keeps its own members.
expectTypeOf(partitioned(() => bulkhead({ maxConcurrent: 1 })).get('a').running).toBeNumber();
