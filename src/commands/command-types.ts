import type { CallOptions, Capture, Context, Handle, StreamItem } from '../engine/types.js';
import type { FallbackContext } from '../policies/fallback.js';
import type { CommandSettings } from '../settings/command-settings.js';
import type { PoolSettings } from '../settings/pool-settings.js';
import type { Classify } from './classify/classify.js';
import type { Registry } from './registry/registry-types.js';

/** The options that commands, `resilientFetch` and the interceptors have in common. */
export interface CommandCommonOptions extends CommandSettings {
  /** Commands of a group share a pool and can be configured together. Default: the command's name. */
  readonly group?: string | undefined;
  /** A pool's name, or its settings. Default: the pool named after the group. */
  readonly pool?: string | (PoolSettings & { readonly name?: string | undefined }) | undefined;
  /** Default: the shared `registry`. */
  readonly registry?: Registry | undefined;
  /**
   * Whether the work is safe to repeat. With `true`, any layer of settings may turn on retry and hedge. By default,
   * only settings for this one command may. With `false`, it is retried only if its code gives both `retry` and
   * `classify`, and only after a fault that shows that nothing was done.
   */
  readonly idempotent?: boolean | undefined;
  /**
   * Says that a 429 means that nothing was done, so even work that is not idempotent may be repeated after one.
   * Default: false.
   */
  readonly repeatThrottled?: boolean | undefined;
  /**
   * Errors that are the caller's own fault. The caller gets them unchanged. They cause no retry or fallback, and do not
   * count against the circuit.
   */
  readonly ignore?: Handle | undefined;
}

/** Any work. The member keeps the compiler from fitting a generic function to the `never`. */
interface Run<Returned = unknown> {
  (context: Context, ...args: never): Returned;
  readonly name: string;
}
type StreamRun = Run<AsyncIterable<unknown> | PromiseLike<AsyncIterable<unknown>>>;
type ArgsOf<R> = R extends (context: never, ...args: infer Args) => unknown ? Args : never;
type ResultOf<F> = F extends readonly (infer Step)[]
  ? ResultOf<Step>
  : F extends (...args: never[]) => infer T
    ? Awaited<T>
    : never;
/** Of work that the compiler has not read yet they are unknown, and must not pass for anything. */
type KnownArgs<R> = [ArgsOf<R>] extends [never] ? unknown[] : ArgsOf<R>;
type Step<R> = (context: FallbackContext<ResultOf<R>>, ...args: KnownArgs<R>) => unknown;
type Fallbacks<R> = Step<R> | readonly Step<R>[] | undefined;
/** A substitute that fits the work's own type adds nothing: `number[] | never[]` would be of little use. */
type Joined<Own, Substitute> = Own | Exclude<Substitute, Own>;

// The compiler types the functions of an object in the order they are written, and settles a type parameter as soon as
// one of them needs it. So the work is read three times: as `R` for the command's own type, as `Seen` for the functions
// beside it, and as `Judged` for those of its policies. One that comes before the work then spoils only its own view.
// The options are also checked once before the work has been read at all. They are lenient for that reason, and
// `Checked` holds the command's own functions to `R` in the end.

type Policies = 'breaker' | 'retry' | 'hedge' | 'cache';

/** The options whose types follow from the work's. */
interface Dependent<Seen, Judged> extends Pick<CommandSettings<ResultOf<Judged>>, Policies> {
  /** Says what kind of fault an error or a value is, where the default does not know. A list is asked in turn. */
  readonly classify?: Classify<ResultOf<Seen>> | readonly Classify<ResultOf<Seen>>[] | undefined;
  /** Returned values that are faults. Without a fallback the caller still gets the value. */
  readonly failWhen?: ((value: ResultOf<Seen>) => boolean) | undefined;
  /** Calls with equal keys may share an answer. Without it the command never caches. */
  readonly cacheKey?: ((...args: KnownArgs<Seen>) => string | number | undefined) | undefined;
}

/** Every function becomes a method, which may have narrower parameters. */
type Lenient<T> = { readonly [K in keyof T]: LenientMember<T[K]> };
type LenientMember<T> = T extends (...args: infer Args) => infer Returned
  ? { method(...args: Args): Returned }['method']
  : T extends Date
    ? T
    : Lenient<T>;

type Checked<R, F> = NoInfer<
  [ArgsOf<R>] extends [never]
    ? unknown
    : Pick<Dependent<R, R>, 'failWhen' | 'cacheKey'> & {
        readonly fallback?: [F] extends [Fallbacks<R>] ? unknown : Fallbacks<R>;
      }
>;

/** The options of `command` for work that gives one answer. The compiler infers the type parameters. */
export interface CommandOptions<R extends Run = Run, F = never, Seen = R, Judged = R>
  extends Omit<CommandCommonOptions, Policies>,
    Lenient<Dependent<NoInfer<Seen>, NoInfer<Judged>>> {
  /** Identifies the command in its registry, its settings and its statistics. */
  readonly name: string;
  /** The work. It gets the context, and then the call's arguments. */
  readonly run: R | Seen | Judged;
  /** Answers after a fault or a refusal. A list is tried in turn. */
  readonly fallback?: F | Fallbacks<NoInfer<Seen>>;
}

/** The options of `command` for work that gives an async iterable. */
export interface StreamCommandOptions<R extends StreamRun = StreamRun, F = never, Seen = R>
  extends Omit<CommandOptions<R, F, Seen, Run>, 'run' | 'failWhen' | 'cacheKey'> {
  /** The work, which gives an async iterable. It gets the context, and then the call's arguments. */
  readonly stream: R | Seen;
}

export interface CommandFactory {
  <R extends StreamRun, const F = never, Seen extends StreamRun = R>(
    options: StreamCommandOptions<R, F, Seen> &
      Checked<R, F> & { readonly failWhen?: never; readonly cacheKey?: never },
  ): StreamCommand<ArgsOf<R>, Joined<StreamItem<ResultOf<R>>, StreamItem<ResultOf<F>>>>;
  <R extends Run, const F = never, Seen extends Run = R, Judged extends Run = R>(
    options: CommandOptions<R, F, Seen, Judged> & Checked<R, F>,
  ): Command<ArgsOf<R>, Joined<ResultOf<R>, ResultOf<F>>>;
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

/** A function that runs its work under the command's policies, and returns a promise of the result. */
export interface Command<Args extends unknown[] = never[], T = unknown> extends Callable<Args, Promise<T>, T> {
  /** Calls it and never rejects. It also tells where the answer came from, and how each attempt went. */
  capture(...args: Args): Promise<Capture<T>>;
}
/** A command that returns a lazy async iterable. */
export interface StreamCommand<Args extends unknown[] = never[], T = unknown>
  extends Callable<Args, AsyncIterableIterator<T>, T> {}
