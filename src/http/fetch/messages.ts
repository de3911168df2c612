// What HTTP's rules need to know of a request and a response. fetch's own objects fit as they are, and so can those of
// a dispatcher or of `node:http`.

import type { Upload } from './upload.js';

/** With names in lower case, as `Headers` has them. */
export interface HeaderList extends Iterable<[string, string]> {
  get(name: string): string | null | undefined;
  has(name: string): boolean;
}

export interface RequestHead {
  readonly method: string;
  readonly headers: HeaderList;
}

/** What an exchange reads of a sending's signal. */
export type Stop = Pick<AbortSignal, 'aborted' | 'reason'>;

export interface Attempt {
  readonly upload: Upload;
}

/** One request, ready to be sent as often as its body allows. */
export interface Sendable<Sending extends Attempt = Attempt> {
  readonly request: RequestHead;
  readonly resendable: boolean;
  /** Whether two sendings can be under way at once. */
  readonly copyable: boolean;
  /** Whether sending its body may take long. */
  readonly large: boolean;
  /** The language model that its body asks for. */
  readonly model: string | undefined;
  /** `signal` is from its exchange's `signalOf`. */
  to(url: URL, signal: Stop): Sending;
}

export interface Received {
  readonly status: number;
  readonly headers: HeaderList;
  /** Unset if there is none, or if it is not ours to let go of. */
  readonly body: { cancel(): Promise<void> } | null;
  readonly redirected?: boolean;
  /** Where a redirect has led, if that is known. */
  readonly url?: string;
}
