import { finite } from '../../../engine/json.js';
import { CircuitBreaker } from '../../../policies/breaker/breaker.js';
import type { CircuitBreakerEvent, CircuitBreakerOptions } from '../../../policies/breaker/options.js';
import { partitionsBeingBuilt } from '../../../policies/partitioned/partitioned.js';
import type { Channel } from '../channel.js';
import { idOf } from '../keys.js';
import type { Link } from '../link.js';
import type { Notice } from '../news.js';
import { serial } from '../serial.js';
import type { Breakers, Member } from './breakers.js';
import type { TripRule } from './count-script.js';
import { SAMPLE } from './outcomes.js';
import { ProbeRight } from './probe-right.js';
import { type CircuitRecord, RENEW_MS, SYNC, type SyncInput, type SyncReply } from './script.js';
import { PooledTally } from './tally.js';

/** The options of `fleet.circuitBreaker`. */
export interface FleetBreakerOptions<T = unknown> extends Omit<CircuitBreakerOptions<T>, 'clock'> {
  /** Processes that use the same name share the circuit. */
  readonly name: string;
}

/** The break that a breaker which probes by itself sets for those that do not. */
const SHORT_BREAK_MS = 1_000;
const DAY_MS = 86_400_000;

interface Order {
  readonly command: SyncInput['command'];
  readonly at: number;
  readonly version: string | undefined;
}

/**
 * An ordinary breaker, which protects this process by itself, and which the fleet can open and close as well. All its
 * talk with Redis happens beside the calls.
 */
export class FleetBreaker extends CircuitBreaker implements Member {
  readonly sync: () => void;
  seenAt = 0;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #id: string;
  readonly #holder: string;
  readonly #wake: () => void;
  readonly #pooled: PooledTally;
  readonly #right = new ProbeRight(this.clock);
  #order: Order | undefined;
  /** Redis's clock less this one's. It errs upward, so that an order never seems older than it is. */
  #offsetMs: number | undefined;
  #breakMs = 0;
  /** The fleet's state as last heard. */
  #known: Pick<CircuitRecord, 'state' | 'version'> | undefined;
  /** Set while this breaker is being moved by the fleet, which needs no telling. */
  #following = false;
  #exchanging = false;
  /** The last exchange failed, and may have been the only word of a change. */
  #missed = false;
  #renewAt = Infinity;

  constructor(link: Link, breakers: Breakers, options: FleetBreakerOptions) {
    super(options);
    this.sync = serial(() => breakers.turns.execute(() => this.#exchange()));
    this.#link = link;
    this.#holder = link.newHolder();
    this.#channel = link.channel('breakers');
    this.#id = idOf('breaker', this.name, ...partitionsBeingBuilt());
    this.#pooled = new PooledTally(link, breakers, {
      name: this.name,
      id: this.#id,
      clock: this.clock,
      rule: () => this.#rule(),
      version: () => this.#known?.version,
      trip: (version) => this.#order ?? this.#tell('open', version),
      outdated: this.sync,
    });
    this.#wake = breakers.add(this.#id, this);
    this.on((event: CircuitBreakerEvent) => this.#changed(event));
    this.sync();
  }

  get hasChanged(): boolean {
    return !!this.#known?.version;
  }

  get owes(): boolean {
    return this.#pooled.outcomes.pending || !!this.#order;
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
    const state = this.#known?.state ?? 'closed';
    const bids = state === 'open' && !this.probesByItself && this.#right.due(this.#link.mixed);
    if ((bids || this.#order || this.#missed || this.clock.now() >= this.#renewAt) && this.#channel.usable) this.sync();
    this.#pooled.report();
    return this.owes || this.#missed || state !== 'closed';
  }

  notice(notice: Notice): void {
    // What this process is saying may cross it, and then only Redis knows which came last.
    if (this.#exchanging || this.#order || !this.#known || notice.holder === this.#holder) this.sync();
    else if (Number(notice.version) > Number(this.#known.version)) this.#follow(notice);
    else if (notice.version === this.#known.version && notice.holder) this.#right.drop();
    // A process that announces nothing may make another change in the same millisecond.
    this.seenAt = Math.max(this.seenAt, Number(notice.at) + (this.#link.mixed ? 0 : 0.5));
  }

  protected override counted(fault: boolean | undefined, slow: boolean): void {
    const { outcomes } = this.#pooled;
    if (!outcomes.pending) this.#wake();
    outcomes.add(fault, slow);
  }

  protected override mayProbe(): boolean {
    const may = this.#known?.state !== 'open' || this.#link.closed || !this.#channel.healthy || this.#right.held;
    this.#right.wanted(may);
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
    if (event.type === 'break' && event.reason !== 'probe') this.#pooled.report(true);
    else if (this.#known?.state !== 'open') return;
    else if (event.type === 'break') this.#tell('failed');
    else if (event.type === 'reset') this.#tell('passed');
  }

  #tell(command: Order['command'], version?: string): void {
    this.#order = { command, version, at: this.clock.now() };
    this.#right.drop();
    this.#wake();
    this.sync();
  }

  /** Without thresholds, the fleet's circuit opens on as long a run of faults as would open this one at once. */
  get #run(): number {
    return this.vigil?.run.needed ?? 0;
  }

  /** For how many processes this one stands. Until it has reported, all of them may have calls. */
  get #weight(): number {
    return this.#pooled.outcomes.weight ?? Math.ceil(this.#link.processes / SAMPLE);
  }

  #rule(): TripRule {
    const { failureRate, minimumCalls, windowMs, windowCalls, slowCallMs, slowCallRate } = this.settings;
    const consecutiveFailures = this.#run || this.settings.consecutiveFailures;
    return {
      consecutiveFailures: consecutiveFailures && finite(consecutiveFailures),
      failureRate,
      minimumCalls: finite(Math.min(minimumCalls, windowCalls ?? Infinity)),
      windowMs: Math.min(windowMs, DAY_MS),
      windowCalls,
      slowCallRate: slowCallMs && slowCallRate,
    };
  }

  #input(order: Order | undefined): SyncInput {
    const firstBreakMs = this.probesByItself ? SHORT_BREAK_MS : this.breakMsAfter(0);
    return {
      command: order?.command,
      orderedAt: order && this.#offsetMs !== undefined ? order.at + this.#offsetMs : undefined,
      version: order?.version ?? this.#known?.version ?? '',
      windowMs: Math.min(this.settings.windowMs, DAY_MS),
      breakMs: Math.min(order?.command === 'failed' ? this.#breakMs : firstBreakMs, 365 * DAY_MS),
      bid: this.probesByItself ? undefined : this.#right.bid(this.#link.mixed, this.#weight),
    };
  }

  async #exchange(): Promise<void> {
    const [link, order, sentAt] = [this.#link, this.#order, this.clock.now()];
    const keys = link.keys.control(this.#id, `${this.#id}/all`, 'changes', 'news');
    this.#order = undefined;
    this.#exchanging = true;
    const reply = await this.#channel
      .json<SyncReply>(SYNC, keys, this.#input(order), link.id, this.#id, this.#holder)
      .catch(() => undefined);
    this.#exchanging = false;
    this.#missed = !reply;
    if (!reply) {
      // Outcomes go stale, but a decision must still be made known when Redis is back.
      if (order?.command !== 'open') this.#order ??= order;
      this.#wake();
      return;
    }
    this.#offsetMs = Number(reply.now) - sentAt;
    if (this.#order) return;
    this.seenAt = Number(reply.now);
    this.#follow(reply);
    if (this.#right.answered(reply, sentAt, this.phase.probes.size > 0)) this.sync();
  }

  #follow({ state, version, breakMs, leftMs }: CircuitRecord): void {
    const before = this.#known;
    this.#known = { state, version };
    this.#renewAt = state === 'closed' ? Infinity : this.clock.now() + RENEW_MS * (1 - this.clock.random() / 3);
    if (state !== 'closed') this.#wake();
    if (version === (before?.version ?? (state === 'closed' && version))) return;
    // Redis has lost the record. An open circuit goes on as this process's own, but an operator's order is put back.
    if (version === '' && before?.state === 'isolated') this.#tell('isolate');
    if (version === '') return;
    this.#pooled.outcomes.clear();
    this.#right.begin(state === 'open' ? leftMs : Infinity, this.#link.processes, this.#weight);
    this.#following = true;
    if (state === 'open') this.openFor(breakMs, leftMs);
    else if (state === 'isolated') super.isolate();
    else this.recover();
    this.#following = false;
  }
}
