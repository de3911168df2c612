import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { asRegistry, type Registry, registryRule } from '../commands/registry.js';
import { readDocument } from '../commands/settings/schema.js';
import { ConfigError } from '../commands/settings/shape.js';
import type { Unmatched } from '../commands/settings/sources.js';
import { notify } from '../core/listeners.js';
import { callback, checkOptions, text } from '../core/options.js';
import { systemClock } from '../runtime/clock.js';
import { every } from '../runtime/ticker.js';
import { pathOf, readData } from './file.js';

export interface WatchConfigOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Default: the file's path. */
  readonly source?: string | undefined;
  /** Told when a reload is refused, as the registry's `configError` listeners are. With neither, it is a warning. */
  readonly onError?: ((error: Error) => unknown) | undefined;
}

export interface ConfigWatcher extends Disposable {
  /** The entries of the last good document that matched no command when it was read. */
  readonly unmatched: readonly Unmatched[];
  /** Stops watching. The settings stay. */
  close(): void;
}

// Polling sees renames, swapped symlinks and network mounts, each of which defeats `fs.watch` somewhere.
const POLL_MS = 50;
const SETTLE_MS = 200;

const versionOf = (path: string): Promise<string> =>
  stat(path).then(
    ({ ino, size, mtimeMs, ctimeMs }) => [ino, size, mtimeMs, ctimeMs].join(),
    () => 'missing',
  );

/**
 * Applies a YAML or JSON file, and again each time it has changed and then stood still for 200 ms. A reload of a bad,
 * empty or missing file changes nothing; `{}` clears the settings. It does not keep the process alive.
 * @throws {ConfigError} If the file is missing or invalid at the start.
 * @example
 * const watcher = await watchConfig('seawall.yaml');
 */
export async function watchConfig(file: string | URL, options: WatchConfigOptions = {}): Promise<ConfigWatcher> {
  checkOptions('watchConfig', options, { registry: registryRule, source: text, onError: callback });
  const given = pathOf('watchConfig', file);
  const { source = given, onError } = options;
  const path = resolve(given);
  const registry = asRegistry(options.registry);
  const { hub } = registry;
  const apply = (data: unknown): readonly Unmatched[] =>
    registry.attach({ name: source, document: readDocument(data, given) }).unmatched;

  let handled = await versionOf(path);
  let unmatched = apply((await readData(given)) ?? {});
  let seen = { version: handled, at: 0 };
  /** A version that the system would not read. It is tried again, but reported once. */
  let unreadable: string | undefined;
  let busy = false;

  async function poll(): Promise<void> {
    const version = await versionOf(path);
    if (version !== seen.version) seen = { version, at: systemClock.now() };
    if (version === handled || systemClock.now() - seen.at < SETTLE_MS) return;
    const [read] = await Promise.allSettled([readData(path)]);
    if (version !== (await versionOf(path)) || !hub.closers.has(close)) return;
    // A process that is out of file descriptors is just the one whose operator is changing its settings.
    if (read.status === 'rejected' && read.reason.cause?.syscall && version !== 'missing') {
      seen.at = systemClock.now();
      if (version === unreadable) return;
      unreadable = version;
    } else handled = version;
    if (read.status === 'rejected') throw read.reason;
    if (read.value === undefined) throw new ConfigError(`${given} is empty; write {} to clear its settings`);
    unmatched = apply(read.value);
  }

  const ticker = every(systemClock, POLL_MS, async () => {
    if (busy) return;
    busy = true;
    await poll().catch((error: Error) => {
      if (onError) notify(onError, error, source);
      if (!onError || hub.events.wants('configError')) hub.reportConfigError(source, error);
    });
    busy = false;
  });

  function close(): void {
    ticker.cancel();
    hub.closers.delete(close);
  }
  hub.closers.add(close);
  return {
    get unmatched() {
      return unmatched;
    },
    close,
    [Symbol.dispose]: close,
  };
}
