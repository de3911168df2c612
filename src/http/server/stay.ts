import type { Branch } from '../../engine/branch.js';
import { Call } from '../../engine/call.js';
import { within } from '../../engine/caller.js';
import { failure, type Result, success, unwanted } from '../../engine/result.js';
import { ignore } from '../../engine/runtime/host.js';
import type { CallOptions } from '../../engine/types.js';
import type { QuotaFields } from './quota-fields.js';
import type { Course, RequestTerms } from './request-terms.js';

/** How an adapter says that the handler is done. Only the first word counts. */
export interface Ending {
  /** False if no policy needs to know, as a rate limit does not. Nothing need be said then. */
  readonly awaited: boolean;
  end(status: number): void;
  fail(error: unknown): void;
}

/** One request, as an adapter hands it to a guard. */
export interface Visit extends Course {
  /** Starts the handler of a request that is admitted. */
  serve(fields: QuotaFields | undefined, ending: Ending): void;
  /** An option, a policy or the adapter itself has thrown. */
  fail(error: unknown): void;
}

/** What a stay needs of its guard. */
export interface Host<V extends Visit> {
  fieldsFor(visit: V, partition: string | undefined): QuotaFields | undefined;
  /** A request with terms has been answered well, after its handler took this long. */
  took(ms: number): void;
  /** The policy has ended the call, and no handler was started. */
  notServed(visit: V, result: Result, terms: RequestTerms | undefined, partition: string | undefined): void;
}

const DONE = success(undefined);

function heedsEnd(branch: Branch): boolean {
  for (let frame = branch.tip ?? branch.owner; frame; frame = frame.around) if (!frame.layer.onlyAdmits) return true;
  return false;
}

/** The call of one request through a guard's policy. Its work is the handler. Servers have callbacks, so it makes no promise. */
export class Stay<V extends Visit> extends Call implements Ending {
  awaited = true;
  readonly #host: Host<V>;
  readonly #visit: V;
  readonly #terms: RequestTerms | undefined;
  /** Set once the handler has been started. A policy of the user's own may ask for it again, and then waits too. */
  #waiting: Branch[] | undefined;
  #outcome: Result | undefined;
  #startedAt = 0;

  constructor(host: Host<V>, visit: V, terms: RequestTerms | undefined, options: CallOptions) {
    super(ignore, options);
    this.#host = host;
    this.#visit = visit;
    this.#terms = terms;
  }

  override attempt(branch: Branch): void {
    this.attempts++;
    // Nothing can stop the handler, so its slots must not count as abandoned.
    this.deadline?.lift();
    if (this.#outcome) branch.receive(this.#outcome);
    else if (this.#waiting) this.#waiting.push(branch);
    else this.#serve(branch);
  }

  end(status: number): void {
    if (this.#outcome) return;
    const terms = this.#terms;
    if (terms && status < 500) this.#host.took(terms.clock.now() - this.#startedAt);
    // The time that the client chose was too short, which is no fault of the server.
    const excused = status >= 500 && terms?.rushed;
    if (excused) this.abort(unwanted('The caller is out of time'));
    this.#finish(status < 500 || excused ? DONE : failure(new Error(`The handler answered ${status}`)));
  }

  fail(error: unknown): void {
    if (!this.#outcome) this.#finish(failure(error));
  }

  protected override deliver(result: Result): void {
    if (!this.#waiting) this.#host.notServed(this.#visit, result, this.#terms, this.options.partition);
  }

  #serve(branch: Branch): void {
    const terms = this.#terms;
    this.#waiting = [branch];
    this.awaited = !!terms || heedsEnd(branch);
    if (terms) this.#startedAt = terms.clock.now();
    try {
      const fields = this.#host.fieldsFor(this.#visit, this.options.partition);
      if (terms?.spreads) within(terms, () => this.#visit.serve(fields, this));
      else this.#visit.serve(fields, this);
    } catch (error) {
      this.fail(error);
      this.#visit.fail(error);
    }
    if (!this.awaited) this.end(200);
  }

  #finish(outcome: Result): void {
    this.#outcome = outcome;
    this.#terms?.end();
    for (const branch of this.#waiting as Branch[]) branch.receive(outcome);
  }
}
