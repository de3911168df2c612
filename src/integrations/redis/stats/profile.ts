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

const digestOf = (settings: readonly SettingEntry[]): string =>
  createHash('sha1')
    .update(toJson([...plainSettings(settings)]))
    .digest('base64url')
    .slice(0, 8);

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
    // Many commands have the same settings, and share the work.
    const alike = new Map<string, string>();
    for (const [name, stack] of stacks) {
      const basis = [stack.settings, stack.pool.settings];
      digests[name] = this.#remembered(stack, basis, () => {
        const key = toJson(basis);
        const digest = alike.get(key) ?? digestOf(settingsOf(this.#catalog, stack));
        alike.set(key, digest);
        return digest;
      });
    }
    for (const [name, each] of watched) {
      const basis = [sources, ...each.policy.members.map((member) => (member as { settings?: object }).settings)];
      digests[name] = this.#remembered(each, basis, () => digestOf(each.entries));
    }
    return { run: this.run, digests };
  }

  /** Working the settings out is too slow for every publication. Each change replaces an object of the `basis`. */
  #remembered(owner: object, basis: readonly unknown[], compute: () => string): string {
    const known = this.#known.get(owner);
    if (known?.basis.every((each, index) => each === basis[index])) return known.digest;
    const digest = compute();
    this.#known.set(owner, { basis, digest });
    return digest;
  }
}
