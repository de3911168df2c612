import type { Subject } from '../../engine/errand.js';
import type { Credentials, Site } from './credentials.js';
import { type Asker, subjectOfRequest } from './subject.js';

/** A call as it goes to one endpoint. Its sender is whoever that endpoint will see. */
export class Leg {
  readonly href: string;
  /** Where the exchange notes that it has been. */
  readonly place: string;
  readonly credentials: Credentials | undefined;
  readonly #asker: Asker;
  readonly #addressed: boolean;
  #subject: Subject | undefined;

  constructor(asker: Asker, { base, id, credentials }: Site, path: string, addressed: boolean) {
    this.href = base.href + (credentials?.pathFor(path, addressed) ?? path);
    this.place = id;
    this.credentials = credentials;
    this.#asker = asker;
    this.#addressed = addressed;
  }

  get subject(): Subject {
    const asker = this.#asker;
    this.#subject ??= subjectOfRequest(asker, new URL(this.href), this.headersFor([...asker.outgoing.request.headers]));
    return this.#subject;
  }

  headersFor(callers: RequestInit['headers']): Headers {
    return this.credentials?.headersFor(callers, this.#addressed) ?? new Headers(callers);
  }
}
