import { randomUUID } from 'node:crypto';
import { toJson } from '../../../engine/json.js';
import { systemClock } from '../../../engine/runtime/clock.js';
import { ignore } from '../../../engine/runtime/host.js';
import { ConflictError } from '../../../settings/conflicts.js';
import { decide, type Receipt, type Terms } from '../../../settings/decide.js';
import { nextEnd, withoutEnded } from '../../../settings/ends.js';
import { nextRevision, revised } from '../../../settings/ledger.js';
import type { Action } from '../../../settings/overrides.js';
import { readDocument } from '../../../settings/schema.js';
import type { Configuration } from '../../../settings/types.js';
import type { Channel } from '../channel.js';
import { script } from '../client.js';
import type { Link } from '../link.js';
import type { Follower, News } from '../pulse.js';
import { serial } from '../serial.js';
import { configured, NOTHING, parseRecord, type Record1, recovered } from './stored.js';
import type { RegistrySubscriber } from './subscriber.js';

const READ = script(
  `
local stamp, body = unpack(redis.call('HMGET', KEYS[1], 'stamp', 'body'))
return cjson.encode({ now = whole(now), stamp = stamp or '', body = body or '' })`,
  { whenFull: false },
);

/** The one key that never expires. A client that has reconnected may send the same write again. */
const WRITE = script(`
local stamp = redis.call('HGET', KEYS[1], 'stamp') or ''
if stamp ~= input.replaces then return tostring(stamp == input.stamp) end
redis.call('HSET', KEYS[1], 'stamp', input.stamp, 'body', ARGV[2])
return 'true'`);

const MAX_BYTES = 1024 * 1024;
const MAX_TRIES = 50;
/** A Redis that answers but takes no writes, as when it is full, is not asked more often than this to store an end. */
const SWEEP_AGAIN_MS = 2_000;

/** The write of a change got no answer, so it may have been stored or not. */
class UnconfirmedError extends Error {
  override readonly name = 'UnconfirmedError';
}

interface Read {
  readonly now: number;
  readonly stamp: string;
  readonly record: Record1;
}

/** This process's copy of the stored settings, and the way to change them. */
export class SettingsStore implements Follower {
  /** Set while a registry has joined. */
  #subscriber: RegistrySubscriber | undefined;
  /** Unset until Redis has been read. */
  #held: Record1 | undefined;
  /** Redis's time less this process's monotonic time. Ends go by Redis's clock, since those of machines differ. */
  #offset = 0;
  #sweepAt = Infinity;
  #stamp: string | undefined;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #keys: string[];
  /** Reads take turns, so that a slow one cannot bring back what a later one replaced. */
  #turn: Promise<unknown> = Promise.resolve();
  readonly #refreshSoon = serial(() => this.refresh().then(ignore, ignore));

  constructor(link: Link) {
    this.#link = link;
    this.#channel = link.channel('settings');
    this.#keys = link.keys.control('settings');
  }

  subscribe(subscriber: RegistrySubscriber | undefined): void {
    this.#subscriber = subscriber;
    if (this.#held) subscriber?.apply(this.#held, this.#now());
  }

  hear({ stamp }: News): void {
    if (stamp !== this.#stamp) this.#refreshSoon();
  }

  beat(): void {
    if (this.#now() >= this.#sweepAt) this.#sweep();
  }

  /** Without the overrides that have ended. */
  refresh(): Promise<Record1> {
    return this.#inTurn(async () => {
      const { record, now } = await this.#current();
      return withoutEnded(record, now);
    });
  }

  /** Gives the new revision. */
  async configure(configuration: Configuration, seen: number | undefined): Promise<number> {
    const config = readDocument(configuration, 'fleet.configure') as Configuration;
    const { ledger } = await this.#change(({ record, now }, lastRead) => {
      const ledger = configured(record, config, now, seen ?? lastRead);
      // What does not fit the commands of this process is refused before any other sees it.
      this.#subscriber?.checkConfig(config);
      return { ledger };
    });
    return ledger.revision;
  }

  async act(action: Action, terms: Terms): Promise<Receipt> {
    const { receipt } = await this.#change(({ record, now }, lastRead) => {
      const decision = decide(record, action, terms, now, lastRead);
      if (action.action === 'set' && decision.ledger !== record) this.#subscriber?.check(decision.ledger);
      return decision;
    });
    return receipt;
  }

  #now(): number {
    return systemClock.now() + this.#offset;
  }

  /** Each process ends an override by itself. Storing the end is for 0.1.0, which does not, and for the record. */
  #sweep(): void {
    this.#sweepAt = this.#now() + SWEEP_AGAIN_MS;
    this.#change(({ record, now }) => {
      const revision = nextRevision(record, now);
      const ledger = withoutEnded(record, now, revision);
      return { ledger: ledger === record ? record : revised(ledger, revision) };
    }).catch(ignore);
  }

  /** `next` gives the record to store, or the one that it was given. It runs again if someone else writes first. */
  #change<T extends { readonly ledger: Record1 }>(next: (read: Read, lastRead: number) => T): Promise<T> {
    let lastRead = this.#held?.revision;
    return this.#inTurn(async () => {
      for (let tries = 0; tries < MAX_TRIES; tries++) {
        const read = await this.#current();
        lastRead ??= read.record.revision;
        const outcome = next(read, lastRead);
        if (outcome.ledger === read.record || (await this.#write(read, outcome.ledger, true))) return outcome;
      }
      throw new ConflictError('The settings keep being changed by others; try again');
    });
  }

  #inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(task);
    this.#turn = result.catch(() => undefined);
    return result;
  }

  /** Reads the record, first putting back what Redis has lost. */
  async #current(): Promise<Read> {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const { now, stamp, body } = await this.#channel.json<Record<'now' | 'stamp' | 'body', string>>(
        READ,
        this.#keys,
        {},
      );
      const read = { now: Number(now), stamp, record: this.#parse(stamp, body) };
      this.#offset = read.now - systemClock.now();
      const restored = this.#held && recovered(this.#held, read.record);
      if (!restored) {
        this.#adopt(stamp, read.record);
        return read;
      }
      if (await this.#write(read, { ...restored, restoredAt: read.now })) this.#link.emit({ type: 'restored' });
    }
    throw new ConflictError('The settings keep being changed by others; try again');
  }

  #parse(stamp: string, body: string): Record1 {
    try {
      return body ? parseRecord(body) : NOTHING;
    } catch (error) {
      if (stamp !== this.#stamp) this.#subscriber?.refuse(error as Error);
      this.#stamp = stamp;
      throw error;
    }
  }

  async #write(read: Read, record: Record1, isChange = false): Promise<boolean> {
    const [stamp, body] = [randomUUID(), toJson(record)];
    if (Buffer.byteLength(body) > MAX_BYTES)
      throw new RangeError(`The settings would take ${Buffer.byteLength(body)} bytes, and the limit is 1 MB`);
    const written = await this.#channel
      .json<boolean>(WRITE, this.#keys, { replaces: read.stamp, stamp }, body)
      .catch((cause: Error) => {
        throw isChange
          ? new UnconfirmedError(`The change may or may not have been stored: ${cause.message}`, { cause })
          : cause;
      });
    if (written) this.#adopt(stamp, parseRecord(body));
    return written;
  }

  #adopt(stamp: string, record: Record1): void {
    const changed = record.revision !== this.#held?.revision;
    this.#stamp = stamp;
    this.#held = record;
    if (!changed) return;
    this.#sweepAt = nextEnd(record);
    this.#subscriber?.apply(record, this.#now());
  }
}
