import { systemClock } from '../../engine/runtime/clock.js';
import { every } from '../../engine/runtime/ticker.js';
import type { Channel } from './channel.js';
import type { Link } from './link.js';
import {
  type Announcement,
  asList,
  type Bulletin,
  CHANGES_KEPT_MS,
  HEARTBEAT_MS,
  LEAVE,
  type Notice,
  POLL,
  POLL_KEYS,
  PRESENCE_MS,
} from './news.js';
import { Receiver } from './receiver.js';
import { serial } from './serial.js';

/** Without announcements, two of these and three round trips are how long a break takes to be seen everywhere. */
export const BEAT_MS = 80;
/** Without announcements, how often the settings are polled. */
const SLOW_MS = 4 * BEAT_MS;
/** While some process announces nothing, about so many of the others poll at each beat, and announce what they find. */
const LOOKOUTS = 8;

export interface News {
  /** Changes whenever the stored settings do; empty if there are none. */
  readonly stamp: string;
  /** What dashboards are looking at. Unset if this news does not say. */
  readonly viewed: readonly string[] | undefined;
  /** The id of each breaker that has changed, and then when. Unset if that is not known, as after a long outage. */
  readonly changed: readonly string[] | undefined;
  /** Redis was out of reach or has lost its data, so what was written to it may be gone. */
  readonly interrupted: boolean;
}

export interface Follower {
  /** How often it needs a poll while no announcements arrive. */
  readonly pollMs?: number;
  beat?(): void;
  hear(news: News): void;
  notice?(notice: Notice): void;
}

/**
 * Brings a process all that it follows. Changes are announced, and a heartbeat polls for any that were missed. Whenever
 * announcements do not arrive, it polls often enough to do without them.
 */
export class Pulse {
  readonly followers = new Set<Follower>();
  /** Whether this process does work, and so has a share of the limits. One that only looks on does not. */
  #member = false;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #keys: string[];
  readonly #receiver: Receiver;
  readonly #subscribes: boolean;
  readonly #poll = serial(() => this.#ask());
  #ticker: { cancel(): void } | undefined;
  #since = { time: '0', at: systemClock.now() };
  #polledAt = -Infinity;
  #heartbeatDueAt = -Infinity;
  #interrupted = false;
  #announces = false;
  #announcers = 0;
  #mixedAt = -Infinity;
  #evictions = Infinity;
  #counted: { readonly count: number; readonly at: number }[] = [];

  constructor(link: Link, subscribes: boolean) {
    this.#link = link;
    this.#subscribes = subscribes;
    this.#keys = link.keys.control(...POLL_KEYS);
    this.#channel = link.channel('pulse');
    // If Redis is always too late, the shares of the limits still need the number of processes.
    this.#channel.onLate = (reply) => this.#count(JSON.parse(reply) as Bulletin);
    this.#receiver = new Receiver(link.client, {
      announced: (announcement) => this.#announced(announcement),
      unsure: () => {
        this.#heartbeatDueAt = -Infinity;
      },
    });
  }

  start(member: boolean): void {
    if (this.#link.closed || (this.#ticker && (this.#member || !member))) return;
    this.#member ||= member;
    this.#heartbeatDueAt = -Infinity;
    this.#ticker ??= every(systemClock, BEAT_MS, () => this.#beat());
    this.#poll();
  }

  /** Tells the fleet what this process has just written to the settings or the viewers. It never rejects. */
  async announce(): Promise<void> {
    // If this fails, the next heartbeat of any process does the same.
    await this.#channel.text(POLL, this.#keys, { heartbeat: true }, '').catch(() => undefined);
  }

  async stop(): Promise<void> {
    this.#ticker?.cancel();
    this.#receiver.close();
    if (this.#member) await this.#channel.text(LEAVE, this.#keys, {}, this.#link.id);
  }

  get #pollMs(): number {
    let ms = Infinity;
    for (const { pollMs = SLOW_MS } of this.followers) ms = Math.min(ms, pollMs);
    return ms;
  }

  #beat(): void {
    const [link, receiver, now] = [this.#link, this.#receiver, systemClock.now()];
    for (const follower of this.followers) follower.beat?.();
    const listened = receiver.listening;
    receiver.check(now);
    if (listened && !receiver.listening) this.#interrupt();
    if (link.mixed && this.#announces && systemClock.random() * this.#announcers < LOOKOUTS) this.#heartbeatDueAt = now;
    // Only a poll finds that Redis is back.
    const pollMs = Math.min(receiver.listening ? Infinity : this.#pollMs, link.away ? SLOW_MS : Infinity);
    if (now >= this.#heartbeatDueAt || now - this.#polledAt >= pollMs - BEAT_MS / 2) this.#poll();
  }

  #interrupt(): void {
    this.#interrupted = true;
    this.#heartbeatDueAt = -Infinity;
  }

  async #ask(): Promise<void> {
    const [link, receiver, now] = [this.#link, this.#receiver, systemClock.now()];
    const heartbeat = now >= this.#heartbeatDueAt;
    if (heartbeat) this.#heartbeatDueAt = now + HEARTBEAT_MS - BEAT_MS / 2;
    this.#polledAt = now;
    const since = now - this.#since.at < CHANGES_KEPT_MS - PRESENCE_MS ? this.#since.time : undefined;
    const input = { heartbeat, since, member: this.#member, origin: receiver.origin, limits: link.hasLimits };
    const reply = await this.#channel.json<Bulletin>(POLL, this.#keys, input, link.id).catch(() => undefined);
    if (!reply) this.#interrupt();
    if (!reply || link.closed) return;
    this.#since = { time: reply.now, at: now };
    if (heartbeat) {
      this.#interrupted ||= receiver.origin !== undefined && reply.origin !== receiver.origin;
      this.#announces = !!reply.announces;
      receiver.origin = reply.origin;
      if (reply.channel && this.#subscribes && this.#pollMs < Infinity) receiver.open(reply.channel);
    }
    const interrupted = this.#interrupted;
    this.#interrupted = false;
    link.answered();
    this.#tell(reply, interrupted);
  }

  #announced(announcement: Announcement): void {
    if ('breaker' in announcement) for (const follower of this.followers) follower.notice?.(announcement);
    else if (announcement.changed) this.#tell(announcement, false);
  }

  #tell(bulletin: Bulletin, interrupted: boolean): void {
    const { stamp, viewed, changed, evictions } = bulletin;
    this.#count(bulletin);
    if (Number(evictions) > this.#evictions) this.#link.evicting();
    if (evictions !== undefined) this.#evictions = Number(evictions);
    const news = { stamp, viewed: viewed && asList(viewed), changed: changed && asList(changed), interrupted };
    for (const follower of this.followers) follower.hear(news);
  }

  /** It goes by the highest recent counts, since right after a flush or a restart every process would find itself alone. */
  #count({ processes: count, announcers = 0 }: Bulletin): void {
    if (count === undefined) return;
    const [link, at] = [this.#link, systemClock.now()];
    const recent = this.#counted.filter((each) => at - each.at < 2 * HEARTBEAT_MS);
    const wasAway = recent.length === 0 && this.#counted.length > 0;
    this.#counted = [...(wasAway ? [{ count: link.processes, at }] : recent), { count, at }];
    link.processes = Math.max(1, ...this.#counted.map((each) => each.count));
    this.#announcers = announcers;
    if (count > announcers || (wasAway && link.mixed)) this.#mixedAt = at;
    link.mixed = at - this.#mixedAt < 2 * HEARTBEAT_MS;
  }
}
