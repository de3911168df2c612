import { finite } from '../../engine/json.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { amountOf, type Limit, loneBucket } from '../../policies/rate-limit/options.js';
import { Quota, type Standing } from '../../policies/rate-limit/quota.js';
import type { Booking } from '../../policies/rate-limit/reservation.js';
import { TAKE, type Taken } from './bucket.js';
import type { Channel } from './channel.js';
import type { Link } from './link.js';
import { asList } from './news.js';
import { DRAW, type Drawn, type Figures } from './quota-script.js';

export interface StampedBooking extends Booking {
  /** When Redis booked it, by its own clock. Unset until it is sent, and -1 if that failed. */
  stamp?: number;
}

/** More for Redis to count, or with amounts below 0 less. */
export interface Correction {
  readonly cost: number;
  readonly calls: number;
  readonly booking: StampedBooking;
  /** When the tokens were to be used. */
  readonly dueAt: number;
}

interface Request {
  readonly cost: number;
  /** Set once it waits. */
  readonly since: number | undefined;
}

export interface Reply {
  readonly stamp: number;
  /** For each request its wait, or minus the time until it could be admitted. Those left out may start now. */
  readonly answers: readonly number[];
  /** Whether a wait is paid for. If not, neither that request nor any after it has taken anything. */
  readonly promises: boolean;
  readonly slowest?: readonly number[] | undefined;
}

const NONE: readonly number[] = [];

/** The limits of one policy in Redis, and what was last heard of them. Their keys have one slot. */
export class SharedQuota {
  /** Without those that have no end. */
  limits: readonly Limit[] = [];
  /**
   * Whether a lone bucket promises tokens for later, which needs no polls. That ends with the first `charge`: a promise
   * keeps its time, so a refund would be lost on those who wait.
   */
  promises = true;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #clock: Clock;
  readonly #id: string;
  readonly #holder = Math.ceil(Math.random() * 2 ** 48);
  #keys: string[] = [];
  /** For each limit, its place among all, and the part of a script's input that never changes. */
  #givens: readonly { readonly place: number; readonly text: string }[] = [];
  #heardOf: readonly Limit[] = [];
  #heardAt = 0;
  #figures: Figures = NONE;
  #debts: readonly (readonly number[])[] = [];

  constructor(link: Link, channel: Channel, clock: Clock, id: string) {
    this.#link = link;
    this.#channel = channel;
    this.#clock = clock;
    this.#id = id;
  }

  fit(all: readonly Limit[]): void {
    this.limits = all.filter(({ rate, most }) => rate < Infinity && most < Infinity);
    this.#keys = this.limits.map(({ name }) => this.#link.keys.of(this.#id, name));
    this.#givens = this.limits.map((limit) => ({
      place: all.indexOf(limit),
      text: [finite(limit.rate), limit.perMs, finite(limit.most), !limit.burst, limit.countsCalls].join(),
    }));
  }

  /** The limits as they stood when a call last had to wait. */
  copy(): Quota {
    return new Quota(this.limits).owe(this.#debts);
  }

  standings(): Standing[] {
    const ageMs = this.#clock.now() - this.#heardAt;
    return this.#heardOf.flatMap((limit, index) => {
      const [left = 0, fullInMs = 0, moreInMs = 0] = this.#figures.slice(3 * index);
      if (fullInMs <= ageMs) return { limit, tokens: Math.floor(limit.most), moreInMs: 0 };
      const refill = limit.rate / limit.perMs;
      const now = limit.burst ? left + ageMs * refill : left;
      const tokens = Math.max(0, Math.floor(now + 1e-6));
      return { limit, tokens, moreInMs: limit.burst ? (tokens + 1 - now) / refill : moreInMs - ageMs };
    });
  }

  /** Sends the corrections, and then asks for each request. Gives nothing if Redis did not answer. */
  async ask(
    requests: readonly Request[],
    corrections: readonly Correction[],
    maxWaitMs: number,
    share: Quota,
  ): Promise<Reply | undefined> {
    const { limits } = this;
    const sentAt = this.#clock.now();
    const bucket = this.promises && loneBucket(limits);
    const input = bucket
      ? this.#toTake(bucket, requests, corrections, finite(maxWaitMs), share, sentAt)
      : this.#toDraw(requests, corrections, finite(maxWaitMs), share, sentAt);
    let reply: Reply | undefined;
    try {
      const text = await (bucket
        ? this.#channel.text(TAKE, this.#keys, input)
        : this.#channel.text(DRAW, this.#keys, this.#toShortcut(requests, corrections), input));
      reply = bucket ? this.#taken(bucket, text) : this.#drawn(limits, text);
      this.#heardOf = limits;
      this.#heardAt = sentAt;
    } catch {
      // The channel has told of it, and the calls go on without Redis.
    }
    for (const { booking } of corrections) booking.stamp ??= reply?.stamp ?? -1;
    return reply;
  }

  /** What counts as spent of a limit that Redis has lost. It starts again with no more than this process's share. */
  #ifMissing(index: number, share: Quota, now: number): number {
    const { name, rate, perMs, burst, most } = this.limits[index] as Limit;
    const heard = this.#heardOf[index]?.name === name;
    const fullInMs = (heard ? (this.#figures[3 * index + 1] ?? 0) : 0) - (now - this.#heardAt);
    if (fullInMs <= 0) return 0;
    const left = burst ? burst - fullInMs * finite(rate / perMs) : (this.#figures[3 * index] as number);
    return finite(most) - Math.min(left, share.tokens(now, this.#givens[index]?.place));
  }

  #toTake(
    { rate, perMs, most }: Limit,
    requests: readonly Request[],
    corrections: readonly Correction[],
    maxWaitMs: number,
    share: Quota,
    now: number,
  ): string {
    const ifMissing = finite(most) - this.#ifMissing(0, share, now);
    let input = `[${finite(rate / perMs)},${finite(most)},${maxWaitMs},${ifMissing},${corrections.length}`;
    // The last in line first, since only what nothing is promised after can be given back whole.
    for (const { cost, dueAt } of corrections.toReversed()) input += `,${-cost},${Math.max(0, dueAt - now)}`;
    for (const { cost } of requests) input += `,${cost}`;
    return `${input}]`;
  }

  #taken({ rate, perMs, most }: Limit, text: string): Reply {
    const {
      fullInMs,
      answers = NONE,
      evicted,
    }: Taken = text[0] === '{' ? JSON.parse(text) : { fullInMs: Number(text) };
    if (evicted) this.#link.evicting();
    this.#figures = [most - (fullInMs * rate) / perMs, fullInMs, 0];
    return { stamp: -1, answers, promises: true };
  }

  #toShortcut(requests: readonly Request[], corrections: readonly Correction[]): string {
    const limit = this.limits[0] as Limit;
    if (this.limits.length > 1 || limit.burst || corrections.length > 0) return '[]';
    let total = 0;
    for (const { cost } of requests) total += amountOf(limit, cost);
    return `[${finite(total)},${limit.rate},${limit.perMs}]`;
  }

  #toDraw(
    requests: readonly Request[],
    corrections: readonly Correction[],
    maxWaitMs: number,
    share: Quota,
    now: number,
  ): string {
    let givens = '';
    let changes = '';
    let asks = '';
    for (const [index, { text }] of this.#givens.entries())
      givens += `${givens && ','}[${text},${this.#ifMissing(index, share, now)}]`;
    for (const { cost, calls, booking } of corrections)
      changes += `${changes && ','}${cost},${calls},${booking.stamp ?? 0}`;
    for (const { cost, since } of requests) asks += `${asks && ','}${cost},${since === undefined ? 0 : now - since}`;
    return `[${maxWaitMs},${this.#holder},[${givens}],[${changes}],[${asks}]]`;
  }

  #drawn(limits: readonly Limit[], text: string): Reply {
    const drawn = JSON.parse(text) as Drawn;
    if (drawn.length === 4) {
      this.#figures = [drawn[2], (limits[0] as Limit).perMs, drawn[3]];
      return { stamp: drawn[0] * 1_000 + drawn[1] / 1_000, answers: NONE, promises: false };
    }
    const [stamp, figures, details] = drawn;
    this.#figures = figures;
    if (details?.evicted) this.#link.evicting();
    if (details?.debts) {
      const now = this.#clock.now();
      this.#debts = details.debts.map((pairs) => asList<number>(pairs).map((each, at) => (at % 2 ? each : now - each)));
    }
    return { stamp, answers: details?.answers ?? NONE, promises: false, slowest: details?.slowest };
  }
}
