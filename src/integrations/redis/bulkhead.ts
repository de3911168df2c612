import { BulkheadFullError } from '../../engine/errors.js';
import type { Frame } from '../../engine/frame.js';
import { ms, optional } from '../../engine/rules.js';
import type { Timer } from '../../engine/runtime/clock.js';
import type { Policy, Updatable } from '../../engine/types.js';
import {
  type BulkheadEvent,
  type BulkheadOptions,
  bulkheadDescription,
  queueWaitMs,
} from '../../policies/bulkhead/bulkhead.js';
import { QueuedCall } from '../../policies/bulkhead/queued-call.js';
import { type SlotCounts, SlotPolicy } from '../../policies/bulkhead/slot-policy.js';
import type { Permit } from '../../policies/bulkhead/slots.js';
import { partitionsBeingBuilt } from '../../policies/partitioned/partitioned.js';
import { type Channel, GIVE_UP_MS } from './channel.js';
import { idOf } from './keys.js';
import { LEASE } from './leases.js';
import { type Link, type WhenAway, whenAwayRule } from './link.js';
import { serial } from './serial.js';

/** The options of `fleet.bulkhead`. */
export interface FleetBulkheadOptions extends Omit<BulkheadOptions, 'clock'> {
  /** Processes that use the same name share the limit. `maxQueue` is each one's own. */
  readonly name: string;
  /** How long the permits of a process that has died stay taken. A living one renews them. Default: 10,000. */
  readonly leaseMs?: number | undefined;
  /** Default: the fleet's. */
  readonly whenAway?: WhenAway | undefined;
}

/** The counts are those of this process. */
export interface FleetBulkheadPolicy
  extends Policy<never, unknown, BulkheadEvent>,
    Updatable<FleetBulkheadOptions>,
    SlotCounts {}

const fields = {
  ...bulkheadDescription.fields,
  leaseMs: optional(ms({ min: 100, finite: true }), 10_000),
  whenAway: whenAwayRule,
};

const POLL_MS = 10;
/** At least this often, so that Redis soon knows again who holds what after it has lost that. */
const RENEW_MS = 500;

/** A local bulkhead whose limit is the number of permits that Redis has granted this process. */
export class FleetBulkhead extends SlotPolicy<FleetBulkheadOptions & BulkheadOptions, typeof fields> {
  readonly waits = true;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #keys: string[];
  readonly #holder: string;
  /** Until when Redis may count permits for this process: those it granted, or those of a command it has yet to run. */
  #leasedUntil = 0;
  /** Until when Redis must know of permits of this process. */
  #knownUntil = 0;
  /** Calls that wait for their first answer. Until then they do not count against `maxQueue`. */
  #askers: QueuedCall[] = [];
  /** Whether the limit is this process's share, for want of Redis. */
  #local = false;
  #timer: Timer | undefined;
  readonly #sync = serial(() => this.#send());

  constructor(link: Link, options: FleetBulkheadOptions) {
    super({ ...bulkheadDescription, fields }, options);
    const slot = idOf('bulkhead', this.name, ...partitionsBeingBuilt());
    this.#link = link;
    this.#holder = link.newHolder();
    this.#channel = link.channel(idOf('bulkhead', this.name));
    this.#keys = ['held', 'expiries', 'line', 'patience'].map((part) => link.keys.of(slot, part));
    this.slots.resize(0, this.settings.reclaimMs);
  }

  override get busy(): boolean {
    return this.running + this.queued > 0;
  }

  enter(frame: Frame<Permit>): void {
    if (this.#maxQueue === 0) this.freeUnread();
    frame.state = this.#local && !this.#channel.usable ? this.slots.take() : undefined;
    if (frame.state) {
      this.#schedule();
      frame.inward();
      return;
    }
    const waitMs = this.#maxQueue > 0 ? queueWaitMs(this.name, this.settings.queueTimeoutMs, frame) : Infinity;
    this.#askers.push(
      new QueuedCall(frame, this.slots, waitMs, (permit) => (permit ? frame.resume() : this.#refuse(frame))),
    );
    this.#sync();
  }

  protected override get countsRest(): boolean {
    return true;
  }

  protected override seize(): Permit | undefined {
    if (!this.#local) this.slots.limit++;
    this.#sync();
    return super.seize();
  }

  protected override free(permit: Permit | undefined): void {
    // The permit goes back to Redis and not to the next local call, or a busy process would starve the others.
    if (!this.#local && permit?.held) this.slots.limit--;
    this.#sync();
    super.free(permit);
  }

  protected override updated(): void {
    this.slots.resize(this.slots.limit, this.settings.reclaimMs);
    if (this.busy || this.#local) this.#sync();
  }

  /** A call that may not wait at all must still hear Redis's answer. */
  get #maxQueue(): number {
    return this.settings.queueTimeoutMs === 0 ? 0 : this.settings.maxQueue;
  }

  get #refusesWhenAway(): boolean {
    return (this.settings.whenAway ?? this.#link.whenAway) === 'refuse';
  }

  async #send(): Promise<void> {
    const { maxConcurrent, leaseMs } = this.settings;
    const { slots } = this;
    const askers = this.#askers.splice(0);
    let granted: number | undefined;
    if (this.#channel.usable) {
      const holding = slots.running;
      this.#local = false;
      slots.limit = holding;
      const sentAt = this.clock.now();
      const input = {
        holding,
        leased: sentAt < this.#knownUntil,
        wanted: slots.queued,
        queues: this.#maxQueue > 0,
        limit: Math.min(maxConcurrent, 2 ** 40),
        leaseMs,
      };
      const reply = await this.#channel.json<[number, true?]>(LEASE, this.#keys, input, this.#holder).catch(() => {});
      granted = reply?.[0];
      if (reply?.[1]) this.#link.evicting();
      this.#knownUntil = reply && holding + reply[0] > 0 ? sentAt + leaseMs / 2 : 0;
      this.#leasedUntil = granted === 0 && holding === 0 ? 0 : this.clock.now() + leaseMs + GIVE_UP_MS;
    }
    this.#local = granted === undefined;
    const share = this.#refusesWhenAway ? 0 : Math.max(1, Math.floor(maxConcurrent / this.#link.processes));
    slots.resize(granted === undefined ? share : slots.limit + granted);
    if (this.#local && this.#refusesWhenAway) for (const waiting of [...slots.waiting()]) waiting.turnAway();
    else this.#trimQueue(askers);
    // Permits for calls that have left meanwhile go back at once.
    if (!this.#local && slots.limit > slots.running) this.#sync();
    this.#schedule();
  }

  /** Of the calls that have now had their answer, those that find no place in the queue are refused, the latest first. */
  #trimQueue(answered: readonly QueuedCall[]): void {
    const waits = ({ frame }: QueuedCall): boolean => frame.current && !frame.state;
    const unanswered = this.#askers.filter(waits).length;
    for (const asker of answered.filter(waits).reverse()) {
      const queued = this.slots.queued - unanswered;
      if (queued > this.#maxQueue) asker.turnAway();
      else this.emit?.({ type: 'queue', queued }, asker.frame.call);
    }
  }

  #schedule(): void {
    const ms = this.slots.queued > 0 ? POLL_MS : Math.min(RENEW_MS, this.settings.leaseMs / 3);
    const needed = this.busy || this.clock.now() < this.#leasedUntil;
    if (needed && this.#timer && this.#timer.dueAt <= this.clock.now() + ms && ms !== POLL_MS) return;
    this.#timer?.cancel();
    const again = (): void => {
      this.#timer = undefined;
      this.#sync();
    };
    this.#timer = needed && !this.#link.closed ? this.clock.setTimer(ms, again, ms !== POLL_MS) : undefined;
  }

  #refuse(frame: Frame): void {
    const { maxConcurrent, maxQueue } = this.settings;
    const away = this.#local && this.#refusesWhenAway;
    const why = away
      ? 'refused the call: Redis is away'
      : `had no free slot in the fleet, with maxConcurrent ${maxConcurrent} and maxQueue ${maxQueue}`;
    this.refuse(frame, BulkheadFullError, () => why);
  }
}
