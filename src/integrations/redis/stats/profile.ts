import { createHash, randomBytes } from 'node:crypto';
import type { Catalog } from '../../../commands/catalog.js';
import { settingsOf } from '../../../commands/registry/report.js';
import type { Stack } from '../../../commands/stack.js';
import { toJson } from '../../../engine/json.js';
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
  readonly #known = new WeakMap<Stack, Known>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  read(): Profile {
    const digests = Array.from(this.#catalog.stacks, ([name, stack]) => [name, this.#digestOf(stack)]);
    return { run: this.run, digests: Object.fromEntries(digests) };
  }

  /** Working the settings out is too slow for every publication. Each change replaces an object of the basis. */
  #digestOf(stack: Stack): string {
    const basis = [stack.settings, stack.pool.settings];
    const known = this.#known.get(stack);
    if (known?.basis.every((each, index) => each === basis[index])) return known.digest;
    const text = toJson([...plainSettings(settingsOf(this.#catalog, stack))]);
    const digest = createHash('sha1').update(text).digest('base64url').slice(0, 8);
    this.#known.set(stack, { basis, digest });
    return digest;
  }
}
