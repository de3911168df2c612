// A second stream and a second response cost Node a third of a whole fetch. Most bodies are read whole and need neither,
// so there the response keeps its identity, and gets members of its own for the body.

import type { Source } from './source.js';
import { standIn } from './stand-in.js';

const decoder = /* @__PURE__ */ new TextDecoder();

/** Not `Buffer.concat`, whose result may share its buffer with other data. */
function joined(chunks: readonly Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(chunks.reduce((total, { length }) => total + length, 0));
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}

function textOf(chunks: readonly Uint8Array[]): string {
  const text = decoder.decode(chunks.length === 1 ? chunks[0] : joined(chunks));
  // Node's fetch drops a second byte order mark too.
  return text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
}

const CONVERSIONS = {
  text: textOf,
  json: (chunks): unknown => JSON.parse(textOf(chunks)),
  bytes: joined,
  arrayBuffer: (chunks) => joined(chunks).buffer,
} satisfies Record<string, (chunks: readonly Uint8Array[]) => unknown>;

/** A body goes one of two ways: it is read whole, or a stand-in takes over. */
class Body {
  readonly #response: Response;
  readonly #source: Source;
  #standIn: Response | undefined;
  #read = false;

  constructor(response: Response, source: Source) {
    this.#response = response;
    this.#source = source;
  }

  get used(): boolean {
    return this.#standIn?.bodyUsed ?? this.#read;
  }

  get stream(): ReadableStream<Uint8Array> | null {
    return this.#read ? this.#source.body : (this.#owner as Response).body;
  }

  /** Whose members answer. Once the body has been read, the runtime's own refuse it in their own words. */
  get #owner(): Response | undefined {
    if (!this.#read) this.#standIn ??= standIn(this.#response, this.#source);
    return this.#standIn;
  }

  ask(name: 'clone' | 'blob' | 'formData' | keyof typeof CONVERSIONS): unknown {
    const owner = this.#owner;
    return owner ? owner[name]() : Object.getPrototypeOf(this.#response)[name].call(this.#response);
  }

  async whole(name: keyof typeof CONVERSIONS): Promise<unknown> {
    if (this.#read || this.#standIn) return this.ask(name);
    const source = this.#source;
    const chunks: Uint8Array[] = [];
    source.take();
    this.#read = true;
    for (let chunk = await source.next(); chunk; chunk = await source.next()) chunks.push(chunk);
    return CONVERSIONS[name](chunks);
  }
}

const BODY = Symbol('seawall.body');
type Guarded = Response & { readonly [BODY]: Body };

const member = (read: (body: Body) => unknown): PropertyDescriptor => ({
  configurable: true,
  writable: true,
  value(this: Guarded) {
    return read(this[BODY]);
  },
});

const getter = (read: (body: Body) => unknown): PropertyDescriptor => ({
  configurable: true,
  get(this: Guarded) {
    return read(this[BODY]);
  },
});

const MEMBERS = /* @__PURE__ */ Object.entries({
  body: getter((body) => body.stream),
  bodyUsed: getter((body) => body.used),
  clone: member((body) => body.ask('clone')),
  blob: member((body) => body.ask('blob')),
  formData: member((body) => body.ask('formData')),
  text: member((body) => body.whole('text')),
  json: member((body) => body.whole('json')),
  bytes: member((body) => body.whole('bytes')),
  arrayBuffer: member((body) => body.whole('arrayBuffer')),
});

/** A mock may give out one response twice, a frozen one, or one with members of its own. */
export const takesMembers = (response: Response): boolean =>
  Object.isExtensible(response) && !MEMBERS.some(([name]) => Object.hasOwn(response, name));

export function inPlace(response: Response, source: Source): Response {
  Object.defineProperty(response, BODY, { value: new Body(response, source) });
  for (const [name, descriptor] of MEMBERS) if (name in response) Object.defineProperty(response, name, descriptor);
  return response;
}
