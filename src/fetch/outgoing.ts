import { type Clock, sleep } from '../runtime/clock.js';
import { ignore } from '../runtime/host.js';
import { onAbort } from '../runtime/signals.js';
import { headersOf } from './secrets.js';
import { isLarge, sizeOf, Upload } from './upload.js';

const MAX_KEPT_BYTES = 1024 * 1024;
/** What a body is taken to weigh if it can be neither measured nor watched, so that a hang still ends. */
const UNKNOWN_BYTES = 128 * 1024 * 1024;
/** A body that takes longer to read is being produced as it goes, and the server may be waiting for its start. */
const BODY_WAIT_MS = 50;

/** What a `Request` holds besides its URL, body and signal. */
const FIELDS = [
  'method',
  'headers',
  'cache',
  'credentials',
  'integrity',
  'keepalive',
  'mode',
  'redirect',
  'referrer',
  'referrerPolicy',
] as const;

/** The options as own properties. They may be getters of a class: a `Request` is often given in their place. */
function plain(given: RequestInit | undefined): RequestInit {
  const init: Record<string, unknown> = { ...given };
  for (const field of [...FIELDS, 'body', 'duplex']) {
    const value = (given as typeof init | undefined)?.[field];
    if (value === undefined) delete init[field];
    else init[field] = field === 'headers' ? headersOf(value as HeadersInit) : value;
  }
  return init;
}

async function readUpToLimit(body: ReadableStream<Uint8Array>): Promise<Blob | undefined> {
  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  for (let bytes = 0; bytes <= MAX_KEPT_BYTES; ) {
    const { done, value } = await reader.read();
    if (done) return new Blob(chunks as BlobPart[]);
    chunks.push(value);
    bytes += value.byteLength;
  }
  reader.cancel().catch(ignore);
  return undefined;
}

/** A copy that can be sent any number of times, whatever the caller does to the original meanwhile. */
function copyOf(body: BodyInit): BodyInit | undefined {
  if (body instanceof ArrayBuffer) return body.slice(0);
  if (ArrayBuffer.isView(body)) return new Uint8Array(new Uint8Array(body.buffer, body.byteOffset, body.byteLength));
  if (body instanceof URLSearchParams) return String(body);
  const isStream = typeof body === 'object' && (Symbol.asyncIterator in body || 'getReader' in body);
  return isStream ? undefined : body;
}

const isSmall = (form: FormData): boolean => sizeOf(form) <= MAX_KEPT_BYTES / 2;

/** One request, checked once and ready to be sent as often as its body allows. */
export class Outgoing {
  /** Everything about it but its signal. Its own body is sent only if no copy could be kept. */
  readonly request: Request;
  /** Settles when it is worth sending. */
  readonly ready: Promise<unknown> | undefined;
  readonly #init: RequestInit;
  readonly #cameAsRequest: boolean;
  /** Whether the body was given as a stream, and so has no length that a stream in its place would lose. */
  readonly #streamed: boolean;
  readonly #clock: Clock;
  #body: BodyInit | null | undefined;
  #spent = false;

  /** @throws {TypeError} As fetch would, for an invalid method, header or body. */
  constructor(input: URL | Request, options: RequestInit | undefined, clock: Clock, signal: AbortSignal | undefined) {
    const init = plain(options);
    this.#cameAsRequest = input instanceof Request;
    this.request = new Request(input, {
      ...(input instanceof Request && { referrer: input.referrer, referrerPolicy: input.referrerPolicy }),
      ...init,
      signal: null,
    });
    const { request } = this;
    // Options that only the runtime knows, such as Node's `dispatcher`, are passed on.
    this.#init = { ...init, ...Object.fromEntries(FIELDS.map((field) => [field, request[field]])) };
    const given = init.body;
    if (given instanceof FormData && !isSmall(given)) {
      // Files are read as they are sent. Each sending has its own boundary, and so must set its own content type.
      if (!new Headers(init.headers).has('content-type')) request.headers.delete('content-type');
      this.#body = given;
    } else if (given !== undefined && given !== null && !(given instanceof FormData)) this.#body = copyOf(given);
    else if (request.body) this.ready = this.#keepBody(clock, signal);
    else this.#body = null;
    this.#streamed = this.#body === undefined && !this.ready;
    this.#clock = clock;
  }

  get resendable(): boolean {
    return this.#body !== undefined || !this.#spent;
  }

  /** Whether two sendings can be under way at once. */
  get copyable(): boolean {
    return this.#body !== undefined;
  }

  /** Whether sending its body may take long. */
  get large(): boolean {
    return this.#body === undefined || isLarge(sizeOf(this.#body));
  }

  /** The arguments for fetch, and what becomes of the body. */
  to(url: URL, signal: AbortSignal): [input: string | Request, init: RequestInit, upload: Upload] {
    const { request } = this;
    const body = this.#body;
    const init = { ...this.#init, signal };
    const sameUrl = url.href === request.url;
    // A request may hold what cannot be read from it: the length of its body, or Node's `dispatcher`.
    const input = sameUrl && (this.#cameAsRequest || body === undefined) ? request : url.href;
    if (body !== undefined) return [input, { ...init, body }, new Upload(this.#clock, sizeOf(body))];
    this.#spent = true;
    if (sameUrl && !this.#streamed) {
      const bytes = Number(request.headers.get('content-length')) || UNKNOWN_BYTES;
      return [input, { ...init, body: undefined }, new Upload(this.#clock, bytes)];
    }
    const upload = new Upload(this.#clock, 0);
    const watched = upload.watch(request.body as ReadableStream<Uint8Array>);
    return [input, { ...init, body: watched, duplex: 'half' } as RequestInit, upload];
  }

  async #keepBody(clock: Clock, signal: AbortSignal | undefined): Promise<void> {
    const waiting = new AbortController();
    const watch = signal && onAbort(signal, () => waiting.abort());
    const kept = readUpToLimit(this.request.clone().body as ReadableStream<Uint8Array>).then((body) => {
      this.#body = body;
    });
    // A body that fails will fail the sending too, which reports it.
    await Promise.race([kept.catch(ignore), sleep(clock, BODY_WAIT_MS, waiting.signal).catch(ignore)]);
    waiting.abort();
    watch?.cancel();
  }
}
