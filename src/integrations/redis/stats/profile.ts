import { createHash, randomBytes } from 'node:crypto';
import type { Catalog } from '../../../commands/catalog.js';
import { settingsOf } from '../../../commands/registry/report.js';
import { toJson } from '../../../engine/json.js';
import type { SettingEntry } from '../../../settings/resolve.js';
import { plainSettings } from './plain-settings.js';

/** What tells one process from the others. Release 0.1 publishes none. */
export interface Profile {
  /** New each time a process starts, even if its id stays the same. */
  readonly run: string;
  /** By command: a short text that is the same wherever that command has the same settings. */
  readonly digests: Readonly<Record<string, string>>;
}

interface Known {
  readonly basis: readonly unknown[];
  readonly digest: string;
}

export class Profiler {
  readonly run: string = randomBytes(8).toString('base64url');
  readonly #catalog: Catalog;
  readonly #known = new WeakMap<object, Known>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  read(): Profile {
    const { stacks, watched, sources } = this.#catalog;
    const digests: Record<string, string> = Object.create(null);
    for (const [name, stack] of stacks) {
      const basis = [stack.settings, stack.pool.settings];
      digests[name] = this.#digestOf(stack, basis, () => settingsOf(this.#catalog, stack));
    }
    for (const [name, each] of watched) {
      const basis = [sources, ...each.policy.members.map((member) => (member as { settings?: object }).settings)];
      digests[name] = this.#digestOf(each, basis, () => each.entries);
    }
    return { run: this.run, digests };
  }

  /** Working the settings out is too slow for every publication. Each change replaces an object of the `basis`. */
  #digestOf(owner: object, basis: readonly unknown[], settings: () => readonly SettingEntry[]): string {
    const known = this.#known.get(owner);
    if (known?.basis.every((each, index) => each === basis[index])) return known.digest;
    const text = toJson([...plainSettings(settings())]);
    const digest = createHash('sha1').update(text).digest('base64url').slice(0, 8);
    this.#known.set(owner, { basis, digest });
    return digest;
  }
}
