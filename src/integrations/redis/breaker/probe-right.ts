import type { Clock } from '../../../engine/runtime/clock.js';
import { type Bid, PROBE_LEASE_MS, type SyncReply } from './script.js';

/** How often a process that has calls asks for the right. In a crowd each asks less often. */
const ASK_MS = 400;
/** A refused call keeps its process asking for long enough to outlast the lease of a holder that has died. */
const EAGER_MS = 2 * PROBE_LEASE_MS;
/** A right that comes late lasts at least this long, or behind a slow Redis nobody would ever probe. */
const GRACE_MS = 250;
/** About so many processes ask when a break ends, with or without calls, so that the next call can be the probe. */
const VOLUNTEERS = 8;

/** This process's part in choosing who probes: whether it may, and when it should ask Redis. */
export class ProbeRight {
  readonly #clock: Clock;
  #breakEndsAt = Infinity;
  #leaseEndsAt = 0;
  /** When the holder renews. A short lease is renewed at every beat, which also shows whether another wants it. */
  #renewAt = Infinity;
  #askAt = Infinity;
  #asksUntil = 0;
  #probedAt = 0;
  #demand = false;
  #yields = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get held(): boolean {
    return this.#clock.now() < this.#leaseEndsAt;
  }

  /** The fleet's circuit has changed. `weight` is for how many of the processes with calls this one stands. */
  begin(leftMs: number, processes: number, weight: number): void {
    const volunteers = this.#clock.random() * processes < VOLUNTEERS;
    this.#breakEndsAt = this.#clock.now() + leftMs;
    this.#askAt = this.#breakEndsAt + (volunteers ? 0 : this.#clock.random() * (weight - 1) * ASK_MS);
    this.#asksUntil = volunteers ? this.#breakEndsAt + 2 * ASK_MS : 0;
    this.drop();
  }

  drop(): void {
    this.#leaseEndsAt = 0;
    this.#renewAt = Infinity;
  }

  /** A call has come that could be the probe. */
  wanted(probes: boolean): void {
    const now = this.#clock.now();
    this.#demand = true;
    this.#asksUntil = Math.max(now, this.#askAt) + EAGER_MS;
    if (probes) this.#probedAt = now;
  }

  /** Whether to talk to Redis now. In a `mixed` fleet nobody may announce that it wants the right. */
  due(mixed: boolean): boolean {
    const now = this.#clock.now();
    if (this.held) return now >= this.#renewAt || mixed;
    return now >= this.#askAt && now < this.#asksUntil;
  }

  bid(mixed: boolean, weight: number): Bid {
    const now = this.#clock.now();
    const idle = !mixed && now >= Math.max(this.#asksUntil, this.#breakEndsAt + EAGER_MS);
    const bid = { demand: this.#demand, yields: this.#yields, idle };
    this.#demand = this.#yields = false;
    if (now >= this.#breakEndsAt) this.#askAt = now + weight * ASK_MS;
    return bid;
  }

  /** Takes the answer to a bid. Says whether to bid again at once, to pass the right on. */
  answered({ leaseMs, contested, breakMs, leftMs }: SyncReply, sentAt: number, hasProbes: boolean): boolean {
    // A probe that hangs must not block the whole fleet.
    const probing = hasProbes && sentAt - this.#probedAt < breakMs;
    this.#yields = leaseMs > 0 && contested && !probing && !this.#demand;
    const endsAt = Math.max(sentAt + 0.75 * leaseMs, this.#clock.now() + GRACE_MS);
    this.#leaseEndsAt = leaseMs > 0 && !this.#yields ? endsAt : 0;
    this.#renewAt = leaseMs > PROBE_LEASE_MS ? sentAt + leaseMs / 2 : 0;
    // By Redis's clock it asked too early.
    if (leftMs > 0 && sentAt >= this.#breakEndsAt) this.#askAt = sentAt + leftMs;
    return this.#yields;
  }
}
