// What statistics, logs and spans say of an error. Only these fields are read: others may hold a request's headers or a user's data.

import { SeawallError } from '../../engine/errors.js';
import { failure, fieldOf } from '../../engine/result.js';
import { judgeByDefault } from '../classify/classify.js';
import { redact, redactMessage } from './redact.js';

/** An error as plain data, of a bounded size. */
export interface ErrorRecord {
  /** For what is no `Error`, its type, such as `string`. */
  readonly name: string;
  readonly message: string;
  readonly code?: string | number;
  /** The HTTP status. */
  readonly status?: number;
  /** Absent if it has no frames, as with a timeout or a refusal. */
  readonly stack?: string;
  readonly cause?: ErrorRecord;
  /** The first few of an `AggregateError` or a `FallbackError`. */
  readonly errors?: readonly ErrorRecord[];
  /** How many of its `cause` and `errors` were left out, for their number or because they came before. */
  readonly omitted?: number;
}

const MAX_ERRORS = 8;
/** Leaves room for the `errors` of the outermost. */
const MAX_DEPTH = 4;
const MAX_MESSAGE = 500;
const MAX_FRAMES = 10;
/** Those of the errors inside. */
const MAX_INNER_FRAMES = 3;
const FRAME = /^ +at .*/gm;

/** Errors of another realm count too, as under Jest. */
const isError = (value: unknown): boolean =>
  value instanceof Error || Object.prototype.toString.call(value) === '[object Error]';

function textOf(thrown: unknown, field: string, max: number): string | undefined {
  const value = fieldOf(thrown, field);
  return typeof value === 'string' ? redactMessage(value, max) : undefined;
}

function codeOf(thrown: unknown): string | number | undefined {
  const code = fieldOf(thrown, 'code');
  return Number.isFinite(code) ? (code as number) : textOf(thrown, 'code', 100);
}

export const statusOf = (thrown: unknown): number | undefined => judgeByDefault(failure(thrown), 0).status;

/** A stack begins with the message as it was, secrets and all, so only its frames are kept. */
function framesOf(thrown: unknown, max: number): string[] {
  const [stack, message] = [fieldOf(thrown, 'stack'), fieldOf(thrown, 'message')];
  if (typeof stack !== 'string') return [];
  const at = typeof message === 'string' ? stack.indexOf(message) : -1;
  const from = at < 0 ? 0 : at + (message as string).length;
  return (stack.slice(from, from + 10_000).match(FRAME) ?? []).slice(0, max).map((frame) => redact(frame));
}

class Reader {
  readonly #seen = new Set<unknown>();
  readonly #stacks: boolean;
  #left = MAX_ERRORS;

  constructor(stacks: boolean) {
    this.#stacks = stacks;
  }

  /** `mayBeAnswer` says that it may have been returned rather than thrown. */
  read(thrown: unknown, depth: number, mayBeAnswer: boolean): ErrorRecord {
    const name = thrown === null ? 'null' : typeof thrown;
    this.#left--;
    try {
      if (mayBeAnswer && !isError(thrown)) return { name, message: 'a value that counts as a fault' };
      if (Object(thrown) !== thrown) return { name, message: redactMessage(String(thrown), MAX_MESSAGE) };
      return this.#readObject(thrown, depth);
    } catch {
      return { name, message: 'it cannot be read' };
    }
  }

  #readObject(thrown: unknown, depth: number): ErrorRecord {
    this.#seen.add(thrown);
    const message = textOf(thrown, 'message', MAX_MESSAGE);
    // The `name` of any other object may be a person's.
    const name = ((message !== undefined || isError(thrown)) && textOf(thrown, 'name', 100)) || typeof thrown;
    const [code, status] = [codeOf(thrown), statusOf(thrown)];
    const frames = this.#stacks ? framesOf(thrown, depth === 0 ? MAX_FRAMES : MAX_INNER_FRAMES) : [];
    const own = {
      name,
      message: message ?? '',
      ...(code !== undefined && { code }),
      ...(status !== undefined && { status }),
    };
    return {
      ...own,
      ...(frames.length > 0 && { stack: [headOf(own), ...frames].join('\n') }),
      ...this.#readInner(thrown, depth + 1),
    };
  }

  #readInner(thrown: unknown, depth: number): Pick<ErrorRecord, 'cause' | 'errors' | 'omitted'> {
    const read = (inner: unknown, mayBeAnswer: boolean): ErrorRecord | undefined =>
      this.#left > 0 && depth <= MAX_DEPTH && !this.#seen.has(inner) ? this.read(inner, depth, mayBeAnswer) : undefined;
    const ours = thrown instanceof SeawallError;
    const [given, listed] = [fieldOf(thrown, 'cause'), fieldOf(thrown, 'errors')];
    const cause = given === undefined ? undefined : read(given, ours);
    // Validators have `errors` too, which are no errors and quote what a user typed.
    const thrownAll = ours || fieldOf(thrown, 'name') === 'AggregateError';
    const all: readonly unknown[] = Array.isArray(listed) ? listed : [];
    const errors = all
      .slice(0, MAX_ERRORS)
      .flatMap((each) => ((thrownAll || isError(each)) && read(each, false)) || []);
    const omitted = all.length - errors.length + (given !== undefined && !cause ? 1 : 0);
    return { ...(cause && { cause }), ...(errors.length > 0 && { errors }), ...(omitted > 0 && { omitted }) };
  }
}

/** Takes whatever was thrown, and never throws. */
export const recordOf = (thrown: unknown, stacks = true): ErrorRecord => new Reader(stacks).read(thrown, 0, false);

/** Such as `Error: socket hang up (ECONNRESET)`. */
export function headOf({ name, message, code, status }: ErrorRecord): string {
  const unsaid = [code, status].filter(
    (each) => each !== undefined && !message.includes(String(each)) && !String(each).startsWith('SEAWALL'),
  );
  return `${name}${message && `: ${message}`}${unsaid.length > 0 ? ` (${unsaid.join(', ')})` : ''}`;
}

const innerOf = ({ cause, errors }: ErrorRecord): ErrorRecord | undefined => cause ?? errors?.[0];

function rootOf(error: ErrorRecord): ErrorRecord {
  const inner = innerOf(error);
  return inner ? rootOf(inner) : error;
}

/** Names the error at the bottom too: "fetch failed" alone helps nobody. */
export function storyOf(error: ErrorRecord): string {
  const root = rootOf(error);
  return root === error ? headOf(error) : `${headOf(error)}, caused by ${headOf(root)}`;
}

/** The status or the code of the error, or else of the nearest that it wraps. */
export function codeInside(error: ErrorRecord | undefined): string | number | undefined {
  return error && (error.status ?? error.code ?? codeInside(innerOf(error)));
}

/** What errors of one kind share. Messages have ids in them, so they have no part in it. */
export const kindOf = (thrown: unknown): string =>
  `${textOf(thrown, 'name', 100)} ${codeOf(thrown)} ${statusOf(thrown)} ${codeOf(fieldOf(thrown, 'cause'))}`;
