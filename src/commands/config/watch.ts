import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { notify } from '../../engine/listeners.js';
import { checkOptions } from '../../engine/options.js';
import { callback, text } from '../../engine/rules.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { every } from '../../engine/runtime/ticker.js';
import { ConfigError } from '../../settings/config-error.js';
import { parseFile, pathOf, refuseEmpty } from '../../settings/files/file.js';
import type { Parsed } from '../../settings/files/parse.js';
import { WAIT_MS, waitMsFor, whyCutShort } from '../../settings/files/unfinished.js';
import { readDocument } from '../../settings/schema.js';
import type { Unmatched } from '../../settings/sources.js';
import { registryRule } from '../catalog.js';
import { asRegistry } from '../registry/registry.js';
import type { Registry } from '../registry/registry-types.js';

/** The options of `watchConfig`. */
export interface WatchConfigOptions {
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /** Default: the file's path. */
  readonly source?: string | undefined;
  /** Receives the error when a changed file is refused. Without it or a `configError` listener, that is a warning. */
  readonly onError?: ((error: Error) => unknown) | undefined;
}

/** Keeps a registry up to date with a configuration file until it is closed. */
export interface ConfigWatcher extends Disposable {
  /** The entries of the last good document that matched no command when it was read. */
  readonly unmatched: readonly Unmatched[];
  /** Stops watching. The settings stay. */
  close(): void;
}

// Polling sees renames, swapped symlinks and network mounts, each of which defeats `fs.watch` somewhere.
const POLL_MS = 50;
/** A file that has changed during each of so many waits at the start will not come to rest. */
const MAX_WAITS = 10;

interface Version {
  readonly id: string;
  readonly inode?: number;
  readonly changedAt?: number;
}

const versionOf = (path: string): Promise<Version> =>
  stat(path).then(
    ({ ino, size, mtimeMs, ctimeMs }) => ({ id: [ino, size, mtimeMs, ctimeMs].join(), inode: ino, changedAt: mtimeMs }),
    () => ({ id: 'missing' }),
  );

type Reading = PromiseSettledResult<Parsed>;

/** One that has been neither applied nor refused. */
interface Change {
  readonly at: number;
  /** Another file took the place of the old, as by a rename, and has not been written to since. */
  readonly swapped: boolean;
  /** That the system would not read it. */
  readonly reported?: boolean;
  reading?: Reading;
  waitMs?: number;
}

const read = async (path: string): Promise<Reading> => (await Promise.allSettled([parseFile(path)]))[0];

/** A file that does not parse may be under way too, and is then nothing to report. */
const waitFor = (reading: Reading, last?: Parsed): number =>
  reading.status === 'fulfilled' ? waitMsFor(reading.value, last) : WAIT_MS.open;

/** Some programs write the same text again every second, which is no change. */
const contentOf = (reading: Reading): string =>
  reading.status === 'fulfilled' ? reading.value.text : String(reading.reason);

/** A process may start while its file is being written. One that has stood still for long enough is taken at once. */
async function readAtRest(path: string): Promise<[Version, Parsed]> {
  let before: string | undefined;
  for (let waits = 0; waits <= MAX_WAITS; waits++) {
    const version = await versionOf(path);
    const reading = await read(path);
    const { changedAt = 0 } = await versionOf(path);
    const leftMs = waitFor(reading) - Math.max(0, systemClock.wallTime() - changedAt);
    if (leftMs <= 0 || contentOf(reading) === before || (reading.status === 'fulfilled' && reading.value.end)) {
      if (reading.status === 'rejected') throw reading.reason;
      return [version, reading.value];
    }
    before = contentOf(reading);
    await pause(leftMs);
  }
  throw new ConfigError(`${path} keeps changing; end it with a line "..." to show when it is whole`);
}

/**
 * Applies a YAML or JSON file, and applies it again after each change. It first waits until the file has stopped
 * changing: 200 ms for JSON, and 1 to 3 s for YAML. If the file becomes invalid, empty, missing or clearly incomplete,
 * the settings stay. `{}` clears them. The watcher does not keep the process alive.
 * @throws {ConfigError} If the file is missing, empty or invalid at the start.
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

  let [seen, last] = await readAtRest(given);
  let unmatched = apply(last.data ?? {});
  let change: Change | undefined;
  /** The content last read, and since when it has been there. */
  let standing = { content: last.text, since: 0 };
  let busy = false;

  async function poll(): Promise<void> {
    const version = await versionOf(path);
    if (version.id !== seen.id)
      change = { at: systemClock.now(), swapped: !!seen.inode && version.inode !== seen.inode };
    seen = version;
    if (!change || systemClock.now() - change.at < WAIT_MS.ended) return;
    change.reading ??= await read(path);
    const { at, swapped, reading, reported } = change;
    if (version.id !== (await versionOf(path)).id || !hub.closers.has(close)) return;
    if (contentOf(reading) !== standing.content) standing = { content: contentOf(reading), since: at };
    change.waitMs ??= waitFor(reading, last);
    if (systemClock.now() - standing.since < change.waitMs) return;
    change = undefined;
    if (reading.status === 'rejected') {
      // A process that is out of file descriptors is just the one whose operator is changing its settings.
      if (reading.reason.cause?.syscall && version.inode) change = { at: systemClock.now(), swapped, reported: true };
      if (change && reported) return;
      throw reading.reason;
    }
    const next = reading.value;
    if (next.data === undefined) refuseEmpty(given);
    const why = whyCutShort(next, last, swapped);
    if (why) throw new ConfigError(`${given} looks cut short: ${why}`);
    unmatched = apply(next.data);
    last = next;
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
