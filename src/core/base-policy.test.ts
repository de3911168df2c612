import { describe, expect } from 'vitest';
import { boom, fail, test } from '../../test/support/core.js';
import { cache, fallback, retry, wrap } from '../index.js';

describe('protect', () => {
  test('passes this and the arguments to every attempt', async () => {
    const seen: unknown[] = [];
    const account = {
      id: 7,
      add: retry({ delay: 0 }).protect(function (this: { id: number }, a: number, b: number) {
        return seen.push([this.id, a, b]) === 1 ? fail() : a + b;
      }),
    };
    expect(await account.add(1, 2)).toBe(3);
    expect(seen).toEqual([
      [7, 1, 2],
      [7, 1, 2],
    ]);
  });

  test('keeps the name and the length', () => {
    const guarded = wrap().protect(function load(a: number, b: number) {
      return a + b;
    });
    expect([guarded.name, guarded.length]).toEqual(['load', 2]);
  });

  test('maps this and the arguments to options', async ({ clock }) => {
    let loads = 0;
    const get = cache({ ttlMs: 100, clock }).protect(
      function (this: string, _id: number) {
        return ++loads;
      },
      function (id) {
        return { partition: this, key: id };
      },
    );
    expect([await get.call('a', 1), await get.call('a', 1), await get.call('a', 2), await get.call('b', 1)]).toEqual([
      1, 1, 2, 3,
    ]);
  });

  test('turns what either function throws into a rejection', async () => {
    await expect(wrap().protect(fail)()).rejects.toBe(boom);
    await expect(fallback({ value: 1 }).protect(() => 2, fail)()).rejects.toBe(boom);
  });

  test('refuses at once what is no function', () => {
    expect(() => wrap().protect(undefined as never)).toThrow('protect: fn must be a function; got undefined');
  });

  test('refuses at once options given in place of toOptions', () => {
    expect(() => wrap().protect(fail, { key: 'k' } as never)).toThrow('toOptions must be a function');
  });
});
