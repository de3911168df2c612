import type { CommandDetails } from '../../../commands/registry/report.js';
import { groupBy } from '../../../commands/stats/snapshot.js';
import { toJson } from '../../../engine/json.js';
import type { Member } from '../../../integrations/redis/stats/merge.js';
import { plainSettings } from '../../../integrations/redis/stats/plain-settings.js';
import type { Difference } from '../fleet-view.js';

/** The largest group first. Groups of one size keep the order of their first items, so that none jumps about. */
export const commonestFirst = <T>(items: Iterable<T>, keyOf: (item: T) => string | undefined): T[][] =>
  [...groupBy(items, keyOf).values()].sort((a, b) => b.length - a.length);

/** For each command whose settings differ, the processes that do not have the most common ones. */
export function dissenters(members: Readonly<Record<string, Member>>): Map<string, string[]> {
  const all = Object.entries(members).flatMap(([id, { profile }]) => (profile ? [{ id, ...profile }] : []));
  const firstSeen = new Map<string, string | undefined>();
  const disputed = new Set<string>();
  for (const { digests } of all) {
    for (const command of Object.keys(digests)) {
      const known = firstSeen.get(command);
      if (known === undefined) firstSeen.set(command, digests[command]);
      else if (known !== digests[command]) disputed.add(command);
    }
  }
  return new Map(
    Array.from(disputed, (command) => {
      const having = all.filter(({ digests }) => Object.hasOwn(digests, command));
      const [, ...others] = commonestFirst(having, ({ digests }) => digests[command]);
      return [command, others.flat().map(({ id }) => id)];
    }),
  );
}

const BUILT_IN = 'built-in';

type Settings = CommandDetails['settings'];

function originOf(settings: Settings, path: string): string | undefined {
  const entry = settings.findLast((each) => path === each.path || path.startsWith(`${each.path}.`));
  return entry && (entry.source ? `${entry.from} (${entry.source})` : entry.from);
}

/** A policy that is on in one and off in the other is one difference, and not one for each of its options. */
export function differencesOf(own: Settings, usual: Settings): Difference[] {
  const [values, usualValues] = [plainSettings(own), plainSettings(usual)];
  const paths = [...new Set([...values.keys(), ...usualValues.keys()])];
  const differing = paths.filter((path) => toJson(values.get(path)) !== toJson(usualValues.get(path)));
  const whole = (settings: Settings, path: string): unknown => settings.find((each) => each.path === path)?.value;
  // What somebody chose comes before what follows from it, or from another release's defaults.
  const chosen = (path: string): number =>
    Number([own, usual].some((each) => (originOf(each, path) ?? BUILT_IN) !== BUILT_IN));
  return differing
    .filter((path) => !differing.some((other) => path.startsWith(`${other}.`)))
    .sort((a, b) => chosen(b) - chosen(a) || (a < b ? -1 : 1))
    .map((path) => ({
      path,
      value: values.get(path) ?? whole(own, path),
      usual: usualValues.get(path) ?? whole(usual, path),
      from: originOf(own, path),
    }));
}
