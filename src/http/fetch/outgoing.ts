import { type Clock, sleep } from '../../engine/runtime/clock.js';
import { ignore } from '../../engine/runtime/host.js';
import { onAbort } from '../../engine/runtime/signals.js';
import { copyBody, copyHeaders, copyOptions, FIELDS } from './copies.js';
import { type Carrier, carrierOf, classOf, tagOf } from './implementations.js';
import { Interruption } from './interruption.js';
import type { RequestHead, Sendable, Stop } from './messages.js';
import { headersOf } from './secrets.js';
import { type Dispatcher, isNodesFetch, Stoppable } from './stoppable.js';
import { modelOf } from './subject.js';
import type { Transport, Transports } from './transport.js';
import { BODY_WAIT_MS, isLarge, MAX_KEPT_BYTES, sizeOf, Upload } from './upload.js';

/** What a body is taken to weigh if it can be neither measured nor watched, so that a hang still ends. */
const UNKNOWN_BYTES = 128 * 1024 * 1024;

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

/** The options that make another request like this one. Only a browser may ask for the mode `navigate`. */
const optionsOf = (request: Request): RequestInit => ({
  ...Object.fromEntries(FIELDS.map((field) => [field, request[field]])),
  ...(request.mode === 'navigate' && { mode: 'same-origin' }),
});

const NO_HEADERS: ReadonlyMap<string, string> = /* @__PURE__ */ new Map();
const PLAIN_OPTIONS = ['method', 'headers', 'body', 'signal', 'dispatcher'];
const WRITES = ['POST', 'PUT', 'PATCH', 'DELETE'];

/** Whether fetch can find no fault with these, headers apart. Then no `Request` need be built only to check them. */
function isPlain(init: RequestInit): boolean {
  const { method = 'GET', body = null } = init;
  for (const name in init) if (!PLAIN_OPTIONS.includes(name)) return false;
  if (body === null) return method === 'GET' || method === 'HEAD' || WRITES.includes(method);
  return WRITES.includes(method) && (typeof body === 'string' || body instanceof Uint8Array);
}

/** The arguments for one call of fetch, and what becomes of the body. */
export interface Sending {
  readonly input: string | Request;
  readonly init: RequestInit;
  readonly upload: Upload;
  readonly signal: Stop;
  /** Whether `init` says all, so that with another URL it would go the same way. */
  readonly portable: boolean;
}

/** One request, checked once and ready to be sent as often as its body allows. */
export class Outgoing implements Sendable<Sending> {
  readonly request: RequestHead;
  /** Settles when it is worth sending. */
  readonly ready: Promise<unknown> | undefined;
  readonly transport: Transport;
  /** No more than the caller said, so that a wrapper around fetch can still fill in the rest. */
  readonly #init: RequestInit;
  /** Unset if it came as a URL. */
  readonly #carrier: Carrier | undefined;
  /** Whether the body was given as a stream, and so has no length that a stream in its place would lose. */
  readonly #streamed: boolean;
  /** Only a signal can cancel a body that is being sent, or carry the caller's abort on after the attempt has ended. */
  readonly #mayGoUnsignalled: boolean;
  readonly #clock: Clock;
  #full: Request | (() => Request);
  #body: BodyInit | null | undefined;
  #spent = false;
  #unreadable = false;

  /** @throws {TypeError} As fetch would, for an invalid method, header or body. */
  constructor(
    input: URL | Request,
    options: RequestInit | undefined,
    transports: Transports,
    clock: Clock,
    signal: AbortSignal | undefined,
  ) {
    const init = copyOptions(options);
    const given = init.body ?? undefined;
    const copy = given === undefined ? undefined : copyBody(given);
    // A small form is kept as bytes, so that a server can tell that a repeat is the same request.
    const keeps = given instanceof FormData ? sizeOf(given) <= MAX_KEPT_BYTES / 2 : given === undefined;
    const checked: RequestInit = Object.assign({}, init, { signal: null });
    if ('headers' in init) checked.headers = headersOf(init.headers);
    // undici would read all the files of a large form into memory, only to check the request.
    if (copy !== undefined) checked.body = !keeps && tagOf(copy) === 'FormData' ? new Blob() : copy;
    if (input instanceof URL) {
      this.#full = () => new Request(input, checked);
      this.#init = init;
    } else {
      // Any option at all makes a request forget its referrer.
      const untouched = Object.values(init).every((value) => value === undefined);
      this.#full = new (classOf(input, Request))(input, untouched ? undefined : checked);
      const carrier = carrierOf(this.#full, init as object);
      this.#carrier = carrier;
      // Not the new request's headers, which may name a form's boundary. Each sending chooses its own.
      const headers = init.headers ?? copyHeaders(input.headers);
      this.#init = { ...init, ...optionsOf(this.#full), headers, ...(typeof carrier === 'object' && carrier) };
    }
    const plain = input instanceof URL && isPlain(init);
    this.request = plain
      ? { method: init.method ?? 'GET', headers: (checked.headers as Headers) ?? NO_HEADERS }
      : this.full;
    this.transport = transports.send;
    this.#mayGoUnsignalled = plain && transports.global && !signal;
    this.#clock = clock;
    this.#body = given !== undefined ? copy : !plain && this.full.body ? undefined : null;
    this.#streamed = given !== undefined && this.#body === undefined;
    if (keeps && this.#body !== null && !signal?.aborted) this.ready = this.#keepBody(signal);
  }

  /** Everything about it but its signal. Its own body is sent only if no copy could be kept. */
  get full(): Request {
    if (typeof this.#full === 'function') this.#full = this.#full();
    return this.#full;
  }

  get resendable(): boolean {
    return this.#body !== undefined || !this.#spent;
  }

  get copyable(): boolean {
    return this.#body !== undefined;
  }

  get large(): boolean {
    return this.#body === undefined || isLarge(sizeOf(this.#body));
  }

  get model(): string | undefined {
    return modelOf(this.#body);
  }

  /** Whether it can go to its own URL only, since to any other it might go past its proxy. */
  get bound(): boolean {
    return this.#carrier === 'bound';
  }

  /** Whether it can be stopped through its dispatcher, and needs no signal. */
  get stoppable(): boolean {
    return this.#mayGoUnsignalled && isNodesFetch();
  }

  to(url: URL, signal: Stop): Sending {
    const { headers } = this.#init;
    const body = this.#body;
    const stop =
      signal instanceof Interruption
        ? { signal: null, dispatcher: new Stoppable((this.#init as { dispatcher?: Dispatcher }).dispatcher, signal) }
        : { signal: signal as AbortSignal };
    // A wrapper around fetch may sign the headers in place, and the next sending may be for another endpoint.
    const init: RequestInit = Object.assign({}, this.#init, headers && { headers: copyHeaders(headers) }, stop);
    const asRequest = this.bound || (!!this.#carrier && url.href === this.full.url);
    const input = asRequest ? this.full : url.href;
    const portable = !asRequest || typeof this.#carrier === 'object';
    const bytes = body !== undefined ? sizeOf(body) : 0;
    // Only the request itself knows the length of a body that was too large to keep.
    const whole = body === undefined && asRequest && !this.#streamed;
    const upload = new Upload(
      this.#clock,
      whole ? Number(this.request.headers.get('content-length')) || UNKNOWN_BYTES : bytes,
    );
    upload.broke = this.#unreadable;
    if (body === undefined) this.#spent = true;
    if (body !== undefined && body !== null) init.body = body;
    else if (body === undefined && !whole)
      Object.assign(init, { body: upload.watch(this.full.body as ReadableStream<Uint8Array>), duplex: 'half' });
    return { input, init, upload, portable, signal };
  }

  /** Tells the source of a body that was never sent that the caller has aborted, as fetch would. */
  abandon(reason: unknown): void {
    const { body, headers } = this.full;
    // undici goes on writing a form to a stream that was cancelled, and the error ends the process.
    const mayBeForm = !this.#streamed && headers.get('content-type')?.startsWith('multipart/');
    if (this.#body === undefined && !this.#spent && !mayBeForm) body?.cancel(reason).catch(ignore);
  }

  async #keepBody(signal: AbortSignal | undefined): Promise<void> {
    const request = this.full;
    const waiting = new AbortController();
    const watch = signal && onAbort(signal, () => waiting.abort());
    const kept = readUpToLimit(request.clone().body as ReadableStream<Uint8Array>).then(
      (body) => {
        if (!body) return;
        if (this.#body) this.#init.headers = copyHeaders(request.headers);
        this.#body = body;
      },
      // It will fail the sending too, which reports it.
      () => {
        this.#unreadable = true;
      },
    );
    await Promise.race([kept, sleep(this.#clock, BODY_WAIT_MS, waiting.signal).catch(ignore)]);
    waiting.abort();
    watch?.cancel();
  }
}
