import { mayRepeat } from '../../commands/classify/repeats.js';
import { callerOf } from '../../engine/caller.js';
import type { Again, Errand, Subject } from '../../engine/errand.js';
import { RATE_LIMIT } from '../../engine/errors.js';
import type { RequestLabel } from '../../engine/events.js';
import { isLostAnswer } from '../../engine/fault.js';
import { decide } from '../../engine/options.js';
import { causeOf, codeOf, failure, fieldOf, isRefusal, type Result } from '../../engine/result.js';
import type { RecentMap } from '../../engine/runtime/recent-map.js';
import { passMark } from '../../engine/spent.js';
import type { Context } from '../../engine/types.js';
import type { Terms } from '../propagation.js';
import { Answered, settled } from './answered.js';
import { HttpStatusError, type Nature, natureOf } from './faults.js';
import { Leg } from './leg.js';
import type { Attempt, Received, Sendable, Stop } from './messages.js';
import { release } from './response.js';
import { withoutSecrets } from './secrets.js';
import { routeOf, subjectOfRequest } from './subject.js';
import type { Upload } from './upload.js';
import { type Judge, verdictOn } from './verdict.js';

export interface Client extends Judge {
  readonly idempotent: boolean | undefined;
  readonly repeatThrottled: boolean;
  readonly propagate: boolean | ((url: URL) => boolean) | undefined;
  /** The last `MAX_ROUTES` routes that have answered. */
  readonly answered: Pick<RecentMap<string, true>, 'has' | 'set'>;
}

export const MAX_ROUTES = 10_000;
/** undici gives up connecting after 10 s, by a timer that may be a second late. */
const CONNECT_MS = 12_000;

/** How a sending went wrong. One that has not ended so far can only have been cut short through its signal. */
type Fault<Res> = { readonly response: Res } | { readonly error: unknown } | { readonly signal: Stop };

/**
 * One HTTP call, over all its attempts. It says whether there may be another, and leaves no response unread. A subclass
 * does the sending.
 */
export abstract class Exchange<
  Sending extends Attempt = Attempt,
  Res extends Received = Received,
  Out extends Sendable<Sending> = Sendable<Sending>,
> implements Errand
{
  readonly outgoing: Out;
  readonly route: string;
  /** The places that it was sent to, one for each sending. */
  readonly tried: string[] = [];
  /** The places that it can be sent to next: its own URL, or each endpoint that is up. */
  places: readonly string[];
  /** Set while the endpoint that it was last sent to is pacing its calls. */
  paced = false;
  /** What events show of its URL. With endpoints it is the part after theirs, which may hold a key. */
  path: string;
  /** A POST or the like whose caller gave a signal, and with it took charge of how long to wait. */
  readonly timedByCaller: boolean;
  protected readonly nature: Nature;
  /** Whether doing it twice is as good as once, whatever its body allows. */
  protected readonly safe: boolean;
  /** Whether the last sending's fault is the whole story: no redirect came before it, and no other response. */
  protected traceable = false;
  readonly #client: Client;
  readonly #url: URL;
  /** Every response that has come and is not released. */
  readonly #responses = new Set<Res>();
  /** How many of the sendings are known to have done nothing. */
  #harmless = 0;
  /** What `Retry-After` asked for, by place. */
  #notBefore: Map<string, number> | undefined;
  /** A 429 is about the caller and not the server, so its wait holds for every endpoint that knows the same caller. */
  #limitedUntil = 0;
  #lastFault: Fault<Res> | undefined;
  /** A gateway's word that a write may have been done. It stands if the repeat only shows that it was. */
  #lost: { readonly error: HttpStatusError; readonly response: Res } | undefined;
  /** Of the sending under way. */
  #upload: Upload | undefined;
  #subject: Subject | undefined;
  #ended = false;

  constructor(client: Client, outgoing: Out, url: URL, hasSignal: boolean) {
    const { request } = outgoing;
    this.#client = client;
    this.outgoing = outgoing;
    this.#url = url;
    this.path = url.pathname;
    this.route = routeOf(request, url);
    this.places = [url.href];
    this.nature = natureOf(request);
    this.safe = client.idempotent ?? this.nature.idempotent;
    this.timedByCaller = hasSignal && this.nature.writes && !this.nature.deletes && request.method !== 'PUT';
  }

  get overlaps(): boolean {
    return this.safe && this.outgoing.copyable && !this.nature.echoes;
  }

  get idempotent(): boolean {
    return this.safe && this.outgoing.resendable;
  }

  get label(): RequestLabel {
    return { method: this.outgoing.request.method, path: this.path };
  }

  /** Nobody knows how long a route takes that has never answered. */
  get unhurried(): boolean {
    return !this.#client.answered.has(this.route) || this.timedByCaller || this.outgoing.large;
  }

  get graceMs(): number {
    if (!this.#upload) return 0;
    return this.timedByCaller ? Infinity : Math.max(0, this.#upload.until - this.#client.clock.now());
  }

  get patient(): boolean {
    return !!this.#upload && (this.outgoing.large || this.graceMs > 0);
  }

  /** Until one of its places may be sent to. */
  get leastWaitMs(): number {
    return this.places.reduce((least, place) => Math.min(least, this.waitMsFor(place)), Infinity);
  }

  subjectOf(args: readonly unknown[] | undefined): Subject {
    const leg = args?.at(-1);
    if (leg instanceof Leg) return leg.subject;
    this.#subject ??= subjectOfRequest(this, this.#url, this.outgoing.request.headers);
    return this.#subject;
  }

  after(fault: Result): Again {
    const { judged } = fault;
    const safe = this.idempotent || this.undone(fault, false);
    // An endpoint's refusal comes as a bare error.
    const askedMs = !judged && codeOf(fault) === RATE_LIMIT && (fieldOf(causeOf(fault), 'retryAfterMs') as number);
    const heldMs = isRefusal(fault) ? (judged?.retryAfterMs ?? (askedMs || 0)) : 0;
    // When an endpoint dies, all its calls fail at once, and moving them adds nothing to the load that there was.
    const moves = !!this.#lastFault && 'error' in this.#lastFault && this.#hasUntried;
    return {
      waitMs: safe ? Math.max(heldMs, this.leastWaitMs) : Infinity,
      free: moves || !!judged?.paced || (this.paced && judged?.kind === 'throttled'),
    };
  }

  undone(fault: Result, alsoThrottled: boolean): boolean {
    const { length } = this.tried;
    const repeatThrottled = alsoThrottled || this.#client.repeatThrottled;
    if (this.traceable && mayRepeat(fault, { idempotent: false, repeatThrottled })) this.#harmless = length;
    return this.outgoing.resendable && this.#harmless === length;
  }

  mayEcho(result: Result): boolean {
    const status = result.ok && result.value instanceof Answered ? result.value.status : result.judged?.status;
    const { writes, deletes } = this.nature;
    const echoes = status === 409 || status === 412 || (deletes && (status === 404 || status === 410));
    return writes && echoes && this.tried.length > 1;
  }

  waitMsFor(place: string): number {
    return Math.max(0, Math.max(this.#notBefore?.get(place) ?? 0, this.#limitedUntil) - this.#client.clock.now());
  }

  async send(url: URL, context: Context, leg?: Leg): Promise<Answered> {
    const terms = this.#termsFor(url, context);
    const signal = this.signalOf(context);
    this.#setFault({ signal });
    this.traceable = false;
    this.tried.push(leg?.place ?? url.href);
    const sending = this.outgoing.to(url, signal);
    const { upload } = sending;
    // Only the runtime's own error shows that no connection was made, and so lets the request go elsewhere.
    if (!this.safe && this.#hasUntried) upload.until = Math.max(upload.until, this.#client.clock.now() + CONNECT_MS);
    this.#upload = upload;
    let response: Res;
    try {
      response = await this.deliver(url, sending, terms, leg);
    } catch (thrown) {
      const error = withoutSecrets(thrown, url);
      if (upload.broke) settled.set(Object(error), { kind: 'caller' });
      else if (this.neverSent?.(thrown, sending)) settled.set(Object(error), { kind: 'unsent' });
      if (!signal.aborted) this.#setFault({ error });
      throw error;
    } finally {
      if (this.#upload === upload) this.#upload = undefined;
    }
    if (signal.aborted || this.#ended) {
      release(response);
      throw signal.reason;
    }
    this.#responses.add(response);
    if (response.status < 400) this.#client.answered.set(this.route, true);
    return this.#receive(url, response, leg);
  }

  /** What to give a caller whose call ended in `error`: the server's last word, if a refusal is all that followed it. */
  lastWord(error: unknown): Res {
    if (this.#lost && error === this.#lost.error) return passMark(error, this.#lost.response);
    const last = error instanceof HttpStatusError || isRefusal(failure(error)) ? this.#lastFault : undefined;
    if (!last) throw error;
    if ('response' in last) return passMark(error, last.response);
    throw passMark(error, 'error' in last ? last.error : (last.signal.reason ?? error));
  }

  end(returned: Res | undefined): void {
    this.#ended = true;
    for (const response of this.#responses) if (response !== returned) release(response);
    // Or one that is dropped unread would never be collected.
    this.#responses.clear();
    this.#lastFault = this.#lost = undefined;
  }

  /** Sends it once, with the terms if there are any. If that fails, it says whether the fault is `traceable`. */
  protected abstract deliver(url: URL, sending: Sending, terms: Terms | undefined, leg: Leg | undefined): Promise<Res>;

  /** A real signal is costly, and an `Interruption` will often do. */
  protected signalOf(context: Context): Stop {
    return context.signal;
  }

  /** For an error that does not itself show that nothing was sent. */
  protected neverSent?(thrown: unknown, sending: Sending): boolean;

  get #hasUntried(): boolean {
    return this.places.some((place) => !this.tried.includes(place));
  }

  /** What to hand on to this URL, if anything. They are read as each request leaves. */
  #termsFor(url: URL, context: Context): Terms | undefined {
    const { name, propagate } = this.#client;
    const wanted = typeof propagate === 'function' ? decide(name, 'propagate', propagate, new URL(url)) : propagate;
    return wanted ? callerOf(context.signal) : undefined;
  }

  /** @throws {HttpStatusError} If the response is a fault. */
  #receive(url: URL, response: Res, leg: Leg | undefined): Answered {
    const verdict = verdictOn(this.#client, url, response);
    if (verdict instanceof Answered) return verdict;
    const { error, judged } = verdict;
    this.#setFault({ response });
    this.traceable = judged.kind === 'throttled' && !response.redirected;
    if (this.nature.writes && isLostAnswer(judged)) this.#lost ??= { error, response };
    const until = this.#client.clock.now() + (judged.retryAfterMs ?? 0);
    const place = leg?.place ?? url.href;
    this.#notBefore ??= new Map();
    if (judged.kind === 'throttled' && !leg?.credentials) this.#limitedUntil = Math.max(this.#limitedUntil, until);
    else this.#notBefore.set(place, Math.max(this.#notBefore.get(place) ?? 0, until));
    throw error;
  }

  #setFault(fault: Fault<Res>): void {
    const last = this.#lastFault;
    if (last && 'response' in last && last.response !== this.#lost?.response) {
      release(last.response);
      this.#responses.delete(last.response);
    }
    this.#lastFault = fault;
  }
}
