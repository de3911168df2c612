import { finite } from '../../../engine/json.js';
import { CircuitBreaker } from '../../../policies/breaker/breaker.js';
import type { CircuitBreakerEvent, CircuitBreakerOptions } from '../../../policies/breaker/options.js';
import { partitionsBeingBuilt } from '../../../policies/partitioned/partitioned.js';
import type { Channel } from '../channel.js';
import { encodeName, idOf } from '../keys.js';
import type { Link } from '../link.js';
import { serial } from '../serial.js';
import type { Breakers, Member } from './breakers.js';
import { PROBE_LEASE_MS, type Report, SYNC, type SyncInput, type SyncReply } from './script.js';

/** The options of `fleet.circuitBreaker`. */
export interface FleetBreakerOptions<T = unknown> extends Omit<CircuitBreakerOptions<T>, 'clock'> {
  /** Processes that use the same name share the circuit. */
  readonly name: string;
}

/** How often a breaker with no urgent news talks to Redis. */
const CALM_MS = 1_000;
const DAY_MS = 86_400_000;

/**
 * An ordinary breaker, which protects this process by itself, and which the fleet can open and close as well. All its
 * talk with Redis happens beside the calls.
 */
export class FleetBreaker extends CircuitBreaker implements Member {
  readonly sync: () => void;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #id: string;
  readonly #holder: string;
  readonly #keys: string[];
  readonly #wake: () => void;
  #report: Report | undefined;
  #command: SyncInput['command'];
  #toldAt = 0;
  /** Redis's clock less this one's. It errs upward, so that an order never seems older than it is. */
  #offsetMs: number | undefined;
  #countedAt: string | undefined;
  #breakMs = 0;
  /** The fleet's state as last read. */
  #known: Pick<SyncReply, 'state' | 'version'> | undefined;
  /** Set while this breaker is being moved by the fleet, which needs no telling. */
  #following = false;
  #syncedAt = 0;
  /** The last exchange failed, and may have been the only word of a change. */
  #missed = false;
  #breakEndsAt = Infinity;
  #leaseEndsAt = 0;
  #probedAt = 0;
  #yields = false;
  /** Whether a call could have been the probe since the last exchange. */
  #demand = false;

  constructor(link: Link, breakers: Breakers, options: FleetBreakerOptions) {
    super(options);
    this.sync = serial(() => breakers.turns.execute(() => this.#exchange()));
    this.#link = link;
    this.#holder = link.newHolder();
    this.#channel = link.channel('breakers');
    this.#id = idOf('breaker', this.name, ...partitionsBeingBuilt());
    this.#keys = link.keys.control(this.#id, `${this.#id}/all`, `${this.#id}/by/${encodeName(link.id)}`, 'changes');
    this.#wake = breakers.add(this.#id, this);
    this.on((event: CircuitBreakerEvent) => this.#changed(event));
    this.sync();
  }

  override isolate(): void {
    super.isolate();
    this.#tell('isolate');
  }

  override reset(): void {
    super.reset();
    this.#tell('reset');
  }

  beat(): boolean {
    const now = this.clock.now();
    const waitsForProbe =
      now >= this.#breakEndsAt &&
      (this.#demand || this.#leaseEndsAt > now || this.#syncedAt < this.#breakEndsAt + CALM_MS / 2);
    const urgent = this.#command || this.#report?.faults || this.#report?.slow || waitsForProbe;
    // While Redis is away there is nothing to do but to drop the outcomes, which go stale.
    if (((urgent || this.#missed) && this.#channel.usable) || now - this.#syncedAt >= CALM_MS) this.sync();
    return !!(this.#report || this.#command || this.#missed) || (this.#known?.state ?? 'closed') !== 'closed';
  }

  protected override counted(fault: boolean | undefined, slow: boolean): void {
    if (!this.#report) this.#wake();
    this.#report ??= { calls: 0, faults: 0, slow: 0, streak: 0, succeeded: false };
    const report = this.#report;
    report.calls++;
    if (slow) report.slow++;
    if (fault) report.faults++;
    if (fault !== undefined) report.streak = fault ? report.streak + 1 : 0;
    report.succeeded ||= fault === false;
  }

  protected override mayProbe(): boolean {
    this.#demand = true;
    const now = this.clock.now();
    const may = this.#known?.state !== 'open' || this.#link.closed || !this.#channel.healthy || now < this.#leaseEndsAt;
    if (may) this.#probedAt = now;
    return may;
  }

  #changed(event: CircuitBreakerEvent): void {
    if (this.#following) return;
    if (event.type === 'break') this.#breakMs = event.breakMs;
    // A silence has no faults to count, and is as strong a sign as a run of them.
    if (event.type === 'break' && event.reason === 'silence')
      for (let fault = 0; fault < this.#run; fault++) this.counted(true, false);
    // The probe's answer ends the run that this process has reported, or one fault elsewhere would complete it.
    if (event.type === 'reset' && this.vigil && this.#known?.state !== 'open') this.counted(false, false);
    if (event.type === 'break' && event.reason !== 'probe') this.sync();
    else if (this.#known?.state !== 'open') return;
    else if (event.type === 'break') this.#tell('failed');
    else if (event.type === 'reset') this.#tell('passed');
  }

  #tell(command: SyncInput['command']): void {
    this.#command = command;
    this.#toldAt = this.clock.now();
    this.#leaseEndsAt = 0;
    this.#wake();
    this.sync();
  }

  /** Without thresholds, the fleet's circuit opens on as long a run of faults as would open this one at once. */
  get #run(): number {
    return this.vigil?.run.needed ?? 0;
  }

  #input(): SyncInput {
    const { failureRate, minimumCalls, windowMs, windowCalls, slowCallMs, slowCallRate } = this.settings;
    const consecutiveFailures = this.#run || this.settings.consecutiveFailures;
    const firstBreakMs = this.probesByItself ? CALM_MS : this.breakMsAfter(0);
    return {
      command: this.#command,
      orderedAt: this.#offsetMs === undefined ? undefined : this.#toldAt + this.#offsetMs,
      countedAt: this.#countedAt,
      version: this.#known?.version ?? '',
      report: this.#report,
      rule: {
        consecutiveFailures: consecutiveFailures && finite(consecutiveFailures),
        failureRate,
        minimumCalls: finite(Math.min(minimumCalls, windowCalls ?? Infinity)),
        windowMs: Math.min(windowMs, DAY_MS),
        windowCalls,
        slowCallRate: slowCallMs && slowCallRate,
      },
      breakMs: Math.min(this.#command === 'failed' ? this.#breakMs : firstBreakMs, 365 * DAY_MS),
      demand: this.#demand,
      yields: this.#yields,
    };
  }

  async #exchange(): Promise<void> {
    const input = this.#input();
    const sentAt = this.clock.now();
    this.#report = this.#command = undefined;
    this.#demand = this.#yields = false;
    this.#syncedAt = sentAt;
    const reply = await this.#channel
      .json<SyncReply>(SYNC, this.#keys, input, this.#link.id, this.#id, this.#holder)
      .catch(() => undefined);
    // Outcomes go stale, but a decision must still be made known when Redis is back.
    if (!reply) this.#command ??= input.command;
    this.#missed = !reply;
    if (!reply) this.#wake();
    else this.#offsetMs = Number(reply.now) - sentAt;
    if (reply?.counted) this.#countedAt = reply.now;
    if (!reply || this.#command) return;
    this.#follow(reply);
    // A probe that hangs must not block the whole fleet.
    const probing = this.phase.probes.size > 0 && sentAt - this.#probedAt < reply.breakMs;
    this.#yields = reply.mayProbe && reply.contested && !probing && !this.#demand;
    this.#leaseEndsAt = reply.mayProbe && !this.#yields ? sentAt + 0.75 * PROBE_LEASE_MS : 0;
    if (this.#yields) this.sync();
  }

  #follow({ state, version, breakMs, leftMs }: SyncReply): void {
    const before = this.#known;
    this.#known = { state, version };
    this.#breakEndsAt =
      state === 'open'
        ? Math.min(this.clock.now() + leftMs, version === before?.version ? this.#breakEndsAt : Infinity)
        : Infinity;
    if (state !== 'closed') this.#wake();
    if (version === (before?.version ?? (state === 'closed' && version))) return;
    // Redis has lost the record. An open circuit goes on as this process's own, but an operator's order is put back.
    if (version === '' && before?.state === 'isolated') this.#tell('isolate');
    if (version === '') return;
    this.#following = true;
    if (state === 'open') this.openFor(breakMs, leftMs);
    else if (state === 'isolated') super.isolate();
    else this.recover();
    this.#following = false;
  }
}
