import type { Definition } from '../commands/definition.js';
import { failure, isRefusal } from '../core/result.js';
import type { CallOptions } from '../core/types.js';
import type { Clock } from '../runtime/clock.js';
import { RollingCounts } from '../runtime/rolling-counts.js';
import type { Exchange } from './exchange.js';

export const BALANCES = ['least-loaded', 'round-robin', 'ordered'] as const;
export type Balance = (typeof BALANCES)[number];

/** A fault weighs as a call in flight for this long, or a host that fails fast would look the least loaded. */
const FAULT_WEIGHS_MS = 1_000;

interface Endpoint {
  readonly base: URL;
  readonly command: Definition;
  readonly faults: RollingCounts;
  inFlight: number;
}

const isOut = ({ command }: Endpoint): boolean => ['open', 'isolated', 'forced-open'].includes(command.stack.state);

/** Chooses where each attempt goes. Each endpoint's own breaker is what skips it, probes it and takes it back. */
export class Endpoints {
  readonly #all: readonly Endpoint[];
  readonly #balance: Balance;
  readonly #clock: Clock;
  #turn = 0;

  constructor(bases: readonly URL[], balance: Balance, clock: Clock, define: (origin: string) => Definition) {
    this.#all = bases.map((base) => ({
      base,
      command: define(base.origin),
      faults: new RollingCounts(FAULT_WEIGHS_MS, 1),
      inFlight: 0,
    }));
    this.#balance = balance;
    this.#clock = clock;
  }

  async send(exchange: Exchange, path: string, options: CallOptions): Promise<unknown> {
    const placeOf = ({ base }: Endpoint): string => new URL(base.href + path).href;
    const survey = (): void => {
      const up = this.#all.filter((endpoint) => !isOut(endpoint));
      exchange.places = (up.length > 0 ? up : this.#all).map(placeOf);
    };
    // One that asked for a longer wait than has passed is left alone, even if the others refuse.
    const waitedMs = Math.min(...exchange.places.map((place) => exchange.waitMsFor(place)));
    const isDue = (endpoint: Endpoint): boolean => exchange.waitMsFor(placeOf(endpoint)) <= waitedMs;
    let refusal: unknown;
    for (const endpoint of this.#ranked(exchange.tried, placeOf).filter(isDue)) {
      const sendings = exchange.tried.length;
      endpoint.inFlight++;
      try {
        return await endpoint.command.call([exchange, new URL(placeOf(endpoint))], options);
      } catch (error) {
        survey();
        const refused = isRefusal(failure(error)) && (exchange.overlaps || exchange.tried.length === sendings);
        if (!refused && !options.signal?.aborted) this.#faultsOf(endpoint).add(0);
        if (!refused) throw error;
        // Nothing was sent, so going on to the next is no retry.
        refusal ??= error;
      } finally {
        endpoint.inFlight--;
      }
    }
    throw refusal;
  }

  #faultsOf({ faults }: Endpoint): RollingCounts {
    faults.advance(this.#clock.now());
    return faults;
  }

  /** The best first. Those that this call has tried come last, and those with an open circuit after them. */
  #ranked(tried: readonly string[], placeOf: (endpoint: Endpoint) => string): Endpoint[] {
    const usable = this.#all.filter((endpoint) => !isOut(endpoint));
    const start =
      this.#balance === 'ordered' || usable.length === 0
        ? 0
        : (tried.length > 0 ? this.#turn : this.#turn++) % usable.length;
    const load = (endpoint: Endpoint): number =>
      this.#balance === 'least-loaded' ? endpoint.inFlight + this.#faultsOf(endpoint).total(0) : 0;
    const lastTried = (endpoint: Endpoint): number => (tried.length > 0 ? tried.lastIndexOf(placeOf(endpoint)) : 0);
    const inTurn = [...usable.slice(start), ...usable.slice(0, start)];
    return [...inTurn.sort((a, b) => lastTried(a) - lastTried(b) || load(a) - load(b)), ...this.#all.filter(isOut)];
  }
}
