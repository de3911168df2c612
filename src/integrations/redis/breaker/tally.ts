import type { Clock } from '../../../engine/runtime/clock.js';
import { ignore } from '../../../engine/runtime/host.js';
import type { Channel } from '../channel.js';
import { encodeName, idOf } from '../keys.js';
import type { Link } from '../link.js';
import { serial } from '../serial.js';
import type { Breakers } from './breakers.js';
import { COUNT, type CountInput, type CountReply, type TripRule } from './count-script.js';
import { Outcomes } from './outcomes.js';

/** The breaker whose outcomes are pooled. */
export interface Owner {
  readonly name: string;
  readonly id: string;
  readonly clock: Clock;
  rule(): TripRule;
  /** The version of the fleet's circuit; unset until it has been read. */
  version(): string | undefined;
  /** The pooled outcomes of this version call for a break. */
  trip(version: string): void;
  /** Others count for a later version. */
  outdated(): void;
}

/** Pools a breaker's outcomes with those of the fleet, under keys that a cluster spreads by the breaker's name. */
export class PooledTally {
  readonly outcomes: Outcomes;
  readonly #link: Link;
  readonly #owner: Owner;
  readonly #send: () => void;
  #channel: Channel | undefined;
  #input: CountInput | undefined;
  #opened = false;
  #countedAt: string | undefined;

  constructor(link: Link, breakers: Breakers, owner: Owner) {
    this.outcomes = new Outcomes(owner.clock);
    this.#link = link;
    this.#owner = owner;
    this.#send = serial(() => breakers.turns.execute(() => this.#count()));
  }

  /** Reports if that is due. The local circuit having `opened` is always worth a report. */
  report(opened = false): void {
    this.#opened = this.outcomes.pending && (opened || this.#opened);
    const version = this.#owner.version();
    // One report at a time. Before the first read they wait for it, unless Redis is away and they would only go stale.
    if (!this.outcomes.pending || this.#input || (version === undefined && !this.#link.away)) return;
    const rule = this.#owner.rule();
    const taken = this.outcomes.take(rule, this.#opened);
    this.#opened = false;
    if (!taken) return;
    this.#input = { ...taken, rule, version: version ?? '', countedAt: this.#countedAt };
    this.#send();
  }

  /** Processes of release 0.1.0 pool beside the circuit. Apart from them, a few new ones could open it for all. */
  #keys(): string[] {
    const { keys, mixed, id: process } = this.#link;
    const { id } = this.#owner;
    const own = `by/${encodeName(process)}`;
    return mixed ? keys.control(`${id}/all`, `${id}/${own}`, id) : [keys.of(id, 'all'), keys.of(id, own)];
  }

  async #count(): Promise<void> {
    const [link, owner, input] = [this.#link, this.#owner, this.#input as CountInput];
    this.#channel ??= link.channel(idOf('breaker', owner.name));
    const reply = await this.#channel.json<CountReply>(COUNT, this.#keys(), input, link.id).catch(ignore);
    this.#input = undefined;
    if (reply?.crowd !== undefined) this.outcomes.weigh(reply.crowd);
    this.#countedAt = reply?.countedAt ?? this.#countedAt;
    if (reply && owner.version() === input.version) {
      if (reply.trips) owner.trip(reply.version);
      else if (!reply.countedAt) owner.outdated();
    }
    if (this.#opened) this.report();
  }
}
