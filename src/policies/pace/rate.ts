/** Calls are sent this much faster than they were accepted, which is how a rise in the quota shows. */
const ABOVE = 1.15;
const WINDOW_MS = 1_000;
/** A window with fewer outcomes goes on, for so long at most. */
const ENOUGH = 8;
const LONGEST_WINDOW_MS = 4_000;
/** Below this share of refusals, pacing would save nothing. */
const WORTH_PACING = 0.2;
const LEAST_PER_SECOND = 0.5;
/** How long pacing rests after it has cost answers. */
const REST_MS = 30_000;

interface Window {
  readonly since: number;
  accepted: number;
  refused: number;
  /** Whether calls had to wait. */
  pressed: boolean;
}

interface Flow {
  /** Accepted calls a second. */
  readonly rate: number;
  /** The share that was refused. */
  readonly share: number;
}

/** Finds the rate at which a dependency accepts calls, from which ones it refuses. */
export class Rate {
  perSecond = Infinity;
  #window: Window;
  /** The rate before the first refusal, as far as it is known. */
  readonly #earlier: number;
  readonly #needsAnswers: boolean;
  #lastRate = 0;
  #opening = true;
  #calmWindows = 0;
  /** The best window of this stretch of refusals. */
  #best: Flow | undefined;
  #rest: { readonly until: number; readonly share: number } | undefined;

  /** With `needsAnswers`, refusals and nothing else are an outage, which no pace mends. */
  constructor(now: number, earlierPerSecond: number, needsAnswers = false) {
    this.#needsAnswers = needsAnswers;
    this.#window = { since: now, accepted: 0, refused: 0, pressed: false };
    this.#earlier = earlierPerSecond;
  }

  /** Slowing down cost answers and cured nothing, so the refusals are those of some tenant or URL. */
  get useless(): boolean {
    return !!this.#rest;
  }

  /** Nothing has been refused for a while. */
  get over(): boolean {
    return this.#calmWindows >= 2 && this.perSecond === Infinity;
  }

  pressed(): void {
    this.#window.pressed = true;
  }

  count(now: number, accepted: boolean): void {
    this.review(now);
    const window = this.#window;
    if (accepted) window.accepted++;
    else window.refused++;
    // A batch would use up its retries long before the first window is over.
    if (this.#opening && window.refused >= ENOUGH && window.refused > window.accepted * WORTH_PACING)
      this.perSecond = Math.max(ENOUGH, ABOVE * Math.max(this.#earlier, window.accepted));
  }

  review(now: number): void {
    const { since, accepted, refused, pressed } = this.#window;
    const ms = now - since;
    if (ms < (accepted + refused < ENOUGH && refused > 0 ? LONGEST_WINDOW_MS : WINDOW_MS)) return;
    this.#window = { since: now, accepted: 0, refused: 0, pressed: false };
    const flow = { rate: (1_000 * accepted) / ms, share: refused / Math.max(1, accepted + refused) };
    const opening = this.#opening;
    this.#opening = false;
    this.#calmWindows = refused === 0 ? this.#calmWindows + 1 : 0;
    if (this.#rest && (now >= this.#rest.until || flow.share > (1 + this.#rest.share) / 2)) this.#rest = undefined;
    if (this.#rest) return;
    const pacing = this.perSecond < Infinity;
    if (this.#needsAnswers && accepted === 0 && refused >= ENOUGH) this.perSecond = Infinity;
    else if (flow.share < 0.04) {
      this.#best = undefined;
      this.perSecond = pressed ? this.perSecond * (1.1 + 0.45 * Math.min(3, Math.max(0.5, this.#calmWindows))) : Infinity;
    } else if (pacing && pressed && this.#costsAnswers(flow, accepted + refused)) {
      this.#rest = { until: now + REST_MS, share: flow.share };
      this.#best = undefined;
      this.perSecond = Infinity;
    } else if (pacing || (flow.share > WORTH_PACING && refused >= 3)) {
      if (flow.rate > (this.#best?.rate ?? 0)) this.#best = flow;
      // A window that fell into a hold, or into the dependency's spent one, would make the pace swing.
      const mean = pacing && !opening ? Math.max(flow.rate, (flow.rate + this.#lastRate) / 2) : flow.rate;
      const floor = pacing && accepted === 0 ? this.perSecond / 2 : 0;
      this.perSecond = Math.max(LEAST_PER_SECOND, ABOVE * mean + Math.sqrt(mean) / 4, floor);
    }
    this.#lastRate = flow.rate;
  }

  #costsAnswers({ rate, share }: Flow, outcomes: number): boolean {
    const best = this.#best;
    if (!best || rate === 0) return false;
    return rate < 0.8 * best.rate && share > 0.65 * best.share && share > 0.1 + 0.5 / Math.sqrt(outcomes);
  }
}
