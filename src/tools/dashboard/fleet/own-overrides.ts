import { groupBy, type Snapshot } from '../../../commands/stats/snapshot.js';
import { toJson } from '../../../engine/json.js';
import { FLEET } from '../../../integrations/redis/settings/subscriber.js';
import { commonestFirst } from './differences.js';
import { list } from './words.js';

type Listed = Snapshot['overrides'][number];

const MAX_VALUES = 4;

const asOne = (same: readonly Listed[]): Listed => ({
  ...(same[0] as Listed),
  source: list(same.map(({ source }) => source)),
});

/**
 * A fleet's overrides as the page lists them. What the code of every process sets would take a line for each process,
 * so those that agree share one. The view of one process leaves out those of the others.
 */
export function listedOverrides(all: readonly Listed[], process: string | undefined): Listed[] {
  const stored = all.filter(({ source }) => source === FLEET);
  const own = all.filter(({ source }) => source !== FLEET && (process ?? source) === source);
  const places = groupBy(own, ({ target, setting }) => toJson([target, setting]));
  const folded = [...places.values()].flatMap((place) => {
    const values = commonestFirst(place, ({ value }) => toJson(value));
    if (values.length <= MAX_VALUES + 1) return values.map(asOne);
    return [
      ...values.slice(0, MAX_VALUES).map(asOne),
      { ...asOne(values.slice(MAX_VALUES).flat()), value: 'other values' },
    ];
  });
  return [...stored, ...folded];
}
