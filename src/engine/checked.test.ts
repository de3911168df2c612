import { expect, test } from 'vitest';
import { bulkhead, rateLimit } from '../index.js';

test('options that are used again are read again', () => {
  const options = { rate: 3 };
  const first = rateLimit(options);
  options.rate = 5;
  expect([first.tokens, rateLimit(options).tokens]).toEqual([3, 5]);
});

test('a limit in `also` that has changed since the last policy is checked again', () => {
  const options = { rate: 3, also: { daily: { rate: 9 } } };
  rateLimit(options);
  options.also.daily.rate = -1;
  expect(() => rateLimit(options)).toThrow('also.daily.rate must be');
});

test.for([
  [{ maxConcurrent: 2, maxQueu: 1 }, 'unknown option maxQueu'],
  [{ maxQueue: 2 }, 'maxConcurrent must be'],
  [{ maxConcurrent: '2' }, 'maxConcurrent must be'],
  [Object.assign([], { maxConcurrent: 2 }), 'options must be an object'],
  [null, 'options must be an object'],
] as const)('options that are nearly those of the last policy are refused: %j', ([options, message]) => {
  bulkhead({ maxConcurrent: 2 });
  expect(() => bulkhead(options as never)).toThrow(message);
});

test('policies from the same options change and spend apart', () => {
  const [spent, changed, untouched] = [1, 2, 3].map(() => rateLimit({ rate: 3, perMs: 1e9 }));
  spent?.executeSync(() => 1);
  changed?.update({ rate: 7 });
  expect([spent?.tokens, changed?.tokens, untouched?.tokens]).toEqual([2, 7, 3]);
});
