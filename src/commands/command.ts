import { accept, priorityRule, type Work } from '../core/call.js';
import {
  anything,
  callback,
  check,
  checkOptions,
  either,
  finiteNonNegative,
  flag,
  object,
  predicate,
  type Rules,
  text,
} from '../core/options.js';
import { openStream } from '../core/stream-call.js';
import type { CallOptions, Context, Handle, StreamItem } from '../core/types.js';
import { type FallbackContext, fallbackSpec } from '../policies/fallback.js';
import { type Classify, classifyRule } from './classify/classify.js';
import { type Behaviour, Definition } from './definition.js';
import { findingsOf } from './findings.js';
import type { Pool } from './pool.js';
import { asRegistry, type Registry, registryRule } from './registry.js';
import type { Role } from './settings/resolve.js';
import { commandFields, poolFields } from './settings/schema.js';
import { keptSection, newSection, read, type Section, section } from './settings/shape.js';
import type { CommandSettings, PoolSettings } from './settings/types.js';

/** What only code can say about a command, besides its functions. */
export interface CommandCommonOptions extends CommandSettings {
  /** Commands of a group share a pool and can be configured together. Default: the command's name. */
  readonly group?: string | undefined;
  /** A pool's name, or its settings. Default: the pool named after the group. */
  readonly pool?: string | (PoolSettings & { readonly name?: string | undefined }) | undefined;
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /**
   * `true` lets `defaults` and `groups` turn on retry and hedge. By default only the command's own code and its own
   * entry can. With `false` nothing can, but code that gives both `retry` and `classify` repeats what was not done.
   */
  readonly idempotent?: boolean | undefined;
  /** Repeat work that is not idempotent when it was told to slow down, since nothing was done then. Default: false. */
  readonly repeatThrottled?: boolean | undefined;
  /** Errors that are the caller's own fault. They come back as they are: no retry, no fallback, no count. */
  readonly ignore?: Handle | undefined;
}

type Run = (context: Context, ...args: never[]) => unknown;
type StreamRun = (context: Context, ...args: never[]) => AsyncIterable<unknown> | PromiseLike<AsyncIterable<unknown>>;
type ArgsOf<R> = R extends (context: never, ...args: infer Args) => unknown ? Args : never;
type ResultOf<F> = F extends readonly (infer Step)[]
  ? ResultOf<Step>
  : F extends (...args: never[]) => infer T
    ? Awaited<T>
    : never;
type Step<R> = (context: FallbackContext<ResultOf<R>>, ...args: ArgsOf<R>) => unknown;
type Fallbacks<R> = Step<R> | readonly Step<R>[] | undefined;
/** A substitute that fits the work's own type adds nothing: `number[] | never[]` would be of little use. */
type Joined<Own, Substitute> = Own | Exclude<Substitute, Own>;

export interface CommandOptions<R extends Run = Run, F extends Fallbacks<R> = never> extends CommandCommonOptions {
  /** The key to its settings, statistics and state. */
  readonly name: string;
  readonly run: R;
  /** Answers after a fault or a refusal. A list is tried in turn. */
  readonly fallback?: F | Fallbacks<NoInfer<R>>;
  /** Returned values that are faults. Without a fallback the caller still gets the last one. */
  readonly failWhen?: ((value: ResultOf<NoInfer<R>>) => boolean) | undefined;
  /** Says what kind of fault an error or a value is, where the default does not know. A list is asked in turn. */
  readonly classify?: Classify<ResultOf<NoInfer<R>>> | readonly Classify<ResultOf<NoInfer<R>>>[] | undefined;
  /** Calls with equal keys may share an answer. Without it the command never caches. */
  readonly cacheKey?: ((...args: ArgsOf<NoInfer<R>>) => string | number | undefined) | undefined;
}

export interface StreamCommandOptions<R extends StreamRun = StreamRun, F extends Fallbacks<R> = never>
  extends Omit<CommandOptions<R, F>, 'run' | 'failWhen' | 'cacheKey'> {
  readonly stream: R;
}

/** A call's options. Its cache key comes from the command's `cacheKey`. */
export type CommandCallOptions = Omit<CallOptions, 'key'>;

interface Callable<Args extends unknown[], Returned, Item> {
  (...args: Args): Returned;
  /** Calls it as a lazy stream. A command with `run` gives its one answer. */
  stream(...args: Args): AsyncIterableIterator<Item>;
  /** Forgets the cached answer for these arguments. */
  invalidate(...args: Args): Promise<void>;
  /** The same command with options for its calls. */
  with(options: CommandCallOptions): this;
}

export interface Command<Args extends unknown[] = never[], T = unknown> extends Callable<Args, Promise<T>, T> {}
export interface StreamCommand<Args extends unknown[] = never[], T = unknown>
  extends Callable<Args, AsyncIterableIterator<T>, T> {}

/** Where `inWorker` leaves the way to make the work once its pool is known. */
export const IN_POOL = Symbol.for('seawall.inPool');
export type PoolWork = Work & { readonly [IN_POOL]?: (pool: Pool) => Work };

const inCode: Rules = {
  name: text,
  group: text,
  pool: either(text, object),
  registry: registryRule,
  idempotent: flag,
  repeatThrottled: flag,
  ignore: predicate,
  classify: classifyRule,
  run: callback,
  stream: callback,
  fallback: either(callback, fallbackSpec.rules.chain as Rules[string]),
  failWhen: callback,
  cacheKey: callback,
};
const optionsShape = section(commandFields, {
  inCode,
  exclusive: [
    ['run', 'stream'],
    ['stream', 'cacheKey'],
    ['stream', 'failWhen'],
  ],
});
const poolShape = section(poolFields, { inCode: { name: text } });

/** Checks a command's options, and gives them in their exact form. */
export function readOptions(owner: string, options: unknown): Section {
  const exact = read(optionsShape, options, { owner, path: '', code: true }) as Section;
  const { pool } = exact;
  if (pool)
    exact.pool =
      typeof pool === 'string'
        ? newSection({ name: pool })
        : read(poolShape, pool, { owner, path: 'pool', code: true });
  return exact;
}

export function define(options: object, { reveal, ...role }: Role & Pick<Behaviour, 'reveal'> = {}): Definition {
  check('command', 'options', options, object);
  check('command', 'name', (options as Section).name, text);
  const owner = `command "${(options as Section).name}"`;
  const exact = readOptions(owner, options) as Partial<CommandOptions & StreamCommandOptions & Behaviour>;
  const {
    name = '',
    group = name,
    pool = {},
    registry,
    idempotent,
    run,
    stream,
    fallback,
    cacheKey,
    ignore,
    failWhen,
    classify,
    repeatThrottled,
    ...code
  } = exact;
  const { name: poolName = group, ...poolCode } = pool as Exclude<typeof pool, string>;
  const work = (run ?? stream) as PoolWork;
  check(owner, 'run (or stream)', work, callback);

  const inPool = work[IN_POOL];
  if (inPool && stream) throw new TypeError(`${owner}: inWorker gives one answer, so it goes in run and not in stream`);
  const identity = {
    name,
    group,
    pool: poolName,
    idempotent,
    inWorker: !!inPool,
    code: keptSection(code),
    classifies: idempotent === false && !!classify,
    ...role,
  };
  const stack = asRegistry(registry).catalog.define(identity, keptSection(poolCode));
  return new Definition(stack, {
    work: inPool?.(stack.pool) ?? work,
    fallback,
    cacheKey,
    ignore,
    failWhen,
    classify,
    repeatThrottled,
    reveal,
  });
}

/** For `with`, where a setting such as `timeoutMs` would otherwise be ignored. */
export const callRules = {
  signal: anything,
  priority: priorityRule,
  partition: anything,
  cost: finiteNonNegative,
  data: anything,
};

/** Each command is a function of its own, and finds the rest here. */
interface Bound {
  readonly definition: Definition;
  readonly streaming: boolean;
  readonly options: CallOptions | undefined;
}

const BOUND = Symbol('bound');
type Bearer = { readonly [BOUND]: Bound };

/** What `explain` reads. On a prototype, because `with` makes a command for each call and own getters are slow to make. */
const explainable = {
  __proto__: Function.prototype,
  get members() {
    return (this as unknown as Bearer)[BOUND].definition.members;
  },
  get findings() {
    return findingsOf((this as unknown as Bearer)[BOUND].definition.stack);
  },
};

export function bind(bound: Bound): Command<unknown[]> {
  const { definition, streaming, options } = bound;
  const once = async function* ({ signal }: Context, args: unknown[]): AsyncIterable<unknown> {
    yield await definition.call(args, { ...options, signal });
  };
  const stream = (...args: unknown[]): AsyncIterableIterator<unknown> =>
    streaming ? definition.stream(args, options) : openStream({ route: undefined }, once, options, [args]);
  const { name } = definition.stack.identity;
  // The key gives the function its name.
  const call = { [name]: (...args: unknown[]) => (streaming ? stream(...args) : definition.call(args, options)) }[name];
  return Object.assign(Object.setPrototypeOf(call, explainable), {
    [BOUND]: bound,
    stream,
    invalidate: (...args: unknown[]) => definition.invalidate(args, options),
    with(more: CallOptions) {
      check('with', 'options', more, object);
      accept(more);
      checkOptions('with', more, callRules);
      return bind({ definition, streaming, options: { ...options, ...more } });
    },
  });
}

/**
 * Names a piece of remote work and puts it under a timeout, a breaker and a pool, with live settings and statistics.
 * A name defined again with the same settings shares its state.
 * @throws {TypeError} If an option is invalid, or the name or its pool is already defined with other settings.
 * @example
 * const getUser = command({
 *   name: 'getUser',
 *   run: ({ signal }, id: number) => users.find(id, { signal }),
 *   fallback: () => guest,
 * });
 */
export function command<R extends Run, const F extends Fallbacks<R> = never>(
  options: CommandOptions<R, F>,
): Command<ArgsOf<R>, Joined<ResultOf<R>, ResultOf<F>>>;
export function command<R extends StreamRun, const F extends Fallbacks<R> = never>(
  options: StreamCommandOptions<R, F>,
): StreamCommand<ArgsOf<R>, Joined<StreamItem<ResultOf<R>>, StreamItem<ResultOf<F>>>>;
export function command(options: object): unknown {
  return bind({ definition: define(options), streaming: !!(options as Section).stream, options: undefined });
}
