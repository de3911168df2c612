import { expect, test } from 'vitest';
import { Suspects } from './suspects.js';

const subject = { sender: 'a', route: 'GET /users/*', resource: '7' };

test.for([
  ['sender', 8],
  ['route', 8],
  ['resource', 3],
] as const)('another %s is spared until %i have failed', ([facet, most]) => {
  const suspects = new Suspects();
  const spared = Array.from({ length: most }, (_, index) => {
    suspects.add({ ...subject, [facet]: `failed ${index}` }, 0);
    return suspects.spares({ ...subject, [facet]: 'other' }, 0);
  });
  expect(spared.indexOf(false)).toBe(most - 1);
});

test('a suspect is spared until the earliest time from which it counts', () => {
  const suspects = new Suspects();
  for (const from of [300, 100, 200]) suspects.add(subject, from);
  expect([suspects.spares(subject, 99), suspects.spares(subject, 100)]).toEqual([true, false]);
});
