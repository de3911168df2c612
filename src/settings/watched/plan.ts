// What the sources say of one watched policy, sorted by the member that each setting is for.

import { withDefaults } from '../../engine/options.js';
import type { Priority } from '../../engine/types.js';
import { commandFields } from '../command-settings.js';
import { ConfigError } from '../config-error.js';
import { merge, type Node, type Origin, type SettingsLayer } from '../layers.js';
import { nest } from '../overrides.js';
import { isSection, newSection, type Section } from '../section.js';
import type { Seat, Seats } from './seats.js';
import { SHORTHANDS, WHOLE } from './sections.js';

export interface WholeSettings {
  readonly force: 'open' | 'closed' | 'none';
  readonly shedBelow: Priority | 'none';
  readonly statsWindowMs: number;
}

export interface WatchLayer extends SettingsLayer {
  /** Whether it names this very policy, and not its group. */
  readonly byName?: boolean;
}

export interface Plan {
  /** Of the `WholeSettings`. */
  readonly whole: Node;
  readonly layers: ReadonlyMap<Seat, readonly SettingsLayer[]>;
  /** The members that are turned off, with the layer that did so. */
  readonly off: ReadonlyMap<Seat, Origin>;
  /** For the settings that name this very policy, and that it has no use for. */
  readonly ignored: readonly ConfigError[];
}

export const isWhole = (setting: string): boolean => (WHOLE as readonly string[]).includes(setting);

const BUILT_IN: SettingsLayer = {
  from: 'built-in',
  values: newSection(withDefaults(Object.fromEntries(WHOLE.map((name) => [name, commandFields[name]])), {})),
};

/** Down to each option of a section. */
function settingsIn(values: Section, prefix: readonly string[] = []): [path: string[], value: unknown][] {
  return Object.entries(values).flatMap(([name, value]): [string[], unknown][] => {
    const path = [...prefix, name];
    const optionDepth = path[0] === 'policies' ? 4 : 2;
    if (!isSection(value) || path.length === optionDepth) return [[path, value]];
    return Object.keys(value).length > 0 || path.length < optionDepth - 1 ? settingsIn(value, path) : [[path, value]];
  });
}

/** Within a layer, the more exact way to name an option is the stronger. */
const exactness = ([first = '']: readonly string[]): number => (first === 'policies' ? 2 : first in SHORTHANDS ? 0 : 1);

/** `seats` is asked only if a setting is for a member, since it builds a partition. */
export function planOf(name: string, given: readonly WatchLayer[], seats: () => Seats): Plan {
  const whole = [BUILT_IN];
  const layers = new Map<Seat, SettingsLayer[]>();
  const off = new Map<Seat, Origin>();
  const ignored: ConfigError[] = [];
  for (const { values, from, source, byName } of given) {
    for (const [path, value] of settingsIn(values).sort(([a], [b]) => exactness(a) - exactness(b))) {
      const found = isWhole(path[0] as string) ? undefined : seats().find(path);
      const layerOf = (steps: readonly string[], leaf: unknown): SettingsLayer => ({
        values: nest([[steps, leaf]]),
        from,
        source,
      });
      if (!found) whole.push(layerOf(path, value));
      else if (typeof found === 'string') {
        const at = ['commands', name, ...path].join('.');
        if (byName)
          ignored.push(new ConfigError(`${source}: ${at} has no effect on this watched policy: ${found}`, at));
      } else if (found.rest.length === 0 && value === false) off.set(found.seat, { from, source });
      else {
        const { seat, rest } = found;
        off.delete(seat);
        const layer = layerOf([seat.section, ...rest], rest.length > 0 ? value : newSection());
        layers.set(seat, [...(layers.get(seat) ?? []), layer]);
      }
    }
  }
  return { whole: merge(whole), layers, off, ignored };
}
