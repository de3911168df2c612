import { BasePolicy, type Listener } from './base-policy.js';
import type { Branch } from './branch.js';
import type { Call } from './call.js';
import { type Checked, checked, ownerOf } from './checked.js';
import { type Description, ruleOf, type Traits, UNKNOWN } from './description.js';
import { about } from './errand.js';
import type { ErrorDetails } from './errors.js';
import type { PolicyEvent, Unnamed } from './events.js';
import type { Frame } from './frame.js';
import type { Layer } from './layer.js';
import { disposable, notify } from './listeners.js';
import { check, checkOptions, mergeOptions, type Resolved } from './options.js';
import { causeOf, LazyFailure, type Result } from './result.js';
import { callback, partial, type Rules } from './rules.js';
import { type Clock, systemClock } from './runtime/clock.js';
import type { CommonOptions, Unsubscribe } from './types.js';

/** A single policy, as seen by the wrap that holds it. */
export interface Member extends Layer {
  readonly kind: string;
  /** Missing from a policy of an older copy of the package. Read it through `traitsOf`. */
  readonly traits?: Traits;
  /** Whether it is as good as new whenever it is not `busy`. */
  readonly forgets?: boolean;
  /** From a policy that tunes itself: why it is holding calls back, in words, if it is. */
  readonly heldBack?: string | undefined;
  on(listener: Listener): Unsubscribe;
  /** From a policy that builds others: passes the members of each through `fit`, now and whenever it builds more. */
  fitWith?(owner: object, fit: Fit | undefined): void;
}

/** Gives the members that calls go through in place of these. */
export type Fit = (members: readonly Member[]) => readonly Member[];

export const traitsOf = (member: Member): Traits => member.traits ?? UNKNOWN;

/** The members that act on a call, each followed by those that it contains. */
export const flatten = (members: readonly Member[]): Member[] =>
  members.flatMap((member) => [member, ...flatten((traitsOf(member).contains?.() ?? []) as Member[])]);

interface ErrorClass {
  readonly prototype: { readonly code: string };
  new (message: string, details: ErrorDetails): Error;
}

type Hooks = Readonly<Record<string, Listener | undefined>>;
type Listeners = readonly { readonly listener: Listener }[];
type Emit = (event: Unnamed<PolicyEvent>, call?: Call) => void;

const NOBODY: Listeners = [];

function emitter(name: string, hooks: Hooks, listeners: Listeners): Emit {
  return (details, call) => {
    const event = { name, ...details, ...(call && about(call)) } as PolicyEvent;
    const hook = hooks[`on${event.type[0]?.toUpperCase()}${event.type.slice(1)}`];
    if (hook) notify(hook, event, name);
    for (const { listener } of listeners) notify(listener, event, name);
  };
}

/** What all single policies share: checked settings that can change, events, and being their own one layer. */
export abstract class SinglePolicy<Options extends CommonOptions, Own extends Rules, State = unknown>
  extends BasePolicy
  implements Member
{
  readonly kind: string;
  readonly name: string;
  readonly clock: Clock;
  settings!: Resolved<Options, Own>;
  /** Unset while nobody listens, so that `this.emit?.({ … })` builds no event. An open circuit gains 18%. */
  protected emit: Emit | undefined;
  readonly #description: Description<Options, Own>;
  #checked!: Checked<Options, Own>;
  #tuning: { coded: Options; readonly adjust: (coded: Options) => Options } | undefined;
  /** Replaced on change, so that an event goes to exactly those who listened when it happened. */
  #listeners = NOBODY;

  constructor(description: Description<Options, Own>, options: Options = {} as Options) {
    super();
    this.#description = description;
    this.kind = description.kind;
    this.name = options?.name ?? this.kind;
    this.clock = options?.clock ?? systemClock;
    this.#accept(options);
  }

  get traits(): Traits {
    return this.#description.traits(this.settings, this.given, this.clock);
  }

  get forgets(): boolean {
    return !!this.#description.forgets;
  }

  get description(): Description<Options, Own> {
    return this.#description;
  }

  /** The options that code has given, whatever `tune` makes of them. */
  get coded(): Options {
    return this.#tuning?.coded ?? this.given;
  }

  exit(frame: Frame<State>, result: Result, _branch: Branch): void {
    frame.outward(result);
  }

  update(changes: object): void {
    const { fields, exclusive } = this.#description;
    checkOptions(this.#owner, changes, partial(fields));
    this.replace(mergeOptions(this.coded, changes, exclusive));
  }

  /** Like `update`, but what is left out returns to its default. */
  replace(options: Options): void {
    const previous = this.settings;
    const tuning = this.#tuning;
    if (tuning) {
      check(this.#owner, '', options, ruleOf(this.#description as Description));
      tuning.coded = options;
    }
    this.#accept(tuning ? tuning.adjust(options) : options);
    this.updated?.(previous);
  }

  /** Lays live settings over the options that code gives, now and at each `update`, or takes them off again. */
  tune(adjust: ((coded: Options) => Options) | undefined): void {
    const { coded } = this;
    this.#tuning = adjust && { coded, adjust };
    this.replace(coded);
  }

  on(listener: (event: never) => unknown): Unsubscribe {
    check(this.#owner, 'a listener', listener, callback);
    const entry = { listener: listener as Listener };
    // A spread would leave room for sixteen more.
    this.#listen(this.#listeners.concat(entry));
    return disposable(() => this.#listen(this.#listeners.filter((other) => other !== entry)));
  }

  protected parts(): readonly Member[] {
    return [this];
  }

  protected updated?(previous: Resolved<Options, Own>): void;

  /** The options as they were given, without the defaults. */
  protected get given(): Options {
    return this.#checked.options;
  }

  /** Turns the call away. `why` completes a sentence that starts with the policy's name. */
  protected refuse(frame: Frame, Class: ErrorClass, why: () => string, waitMs?: number, fault?: Result): void {
    frame.outward(this.refusal(frame, Class, why, waitMs, fault));
  }

  /** Announces a refusal, and gives it. `fault` is what led to it. */
  protected refusal(
    frame: Frame,
    Class: ErrorClass,
    why: () => string,
    waitMs?: number,
    fault = frame.call.lastFault,
  ): LazyFailure {
    const { code } = Class.prototype;
    const retryAfterMs = waitMs === Infinity ? undefined : waitMs;
    this.emit?.({ type: 'reject', code, retryAfterMs }, frame.call);
    const policy = this.name;
    return new LazyFailure(
      code,
      () => new Class(`"${policy}" ${why()}`, { policy, retryAfterMs, cause: fault && causeOf(fault) }),
      this,
    );
  }

  /** Hands a value that nobody will get to the `discard` option. */
  discard(result: Result): void {
    const { discard } = this.settings as { discard?: (value: unknown) => unknown };
    if (discard && result.ok && result.value !== undefined) notify(discard, result.value, this.name);
  }

  get #owner(): string {
    return ownerOf(this.kind, this.name);
  }

  #accept(options: Options): void {
    this.#checked = checked(this.#description, options, this.name);
    this.settings = this.#checked.settings;
    this.#listen(this.#listeners);
  }

  #listen(listeners: Listeners): void {
    this.#listeners = listeners;
    const heard = listeners.length > 0 || this.#checked.hooked;
    this.emit = heard ? emitter(this.name, this.settings as Hooks, listeners) : undefined;
  }
}
