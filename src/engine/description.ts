// Each policy describes itself here in two ways: which options it takes, and what it does to a call. Everything else
// that must know about a policy reads one of the two, and never asks which policy it is.

import type { Resolved } from './options.js';
import { clockRule, type Rule, type Rules, section, text } from './rules.js';
import type { Clock } from './runtime/clock.js';
import type { CommonOptions, Handle } from './types.js';

/** How a policy runs the work more than once. */
export interface Repeats {
  /** Runs after the first. */
  readonly most: number;
  readonly budget?: { readonly ratio: number } | undefined;
  /** The least and the most that it waits before repeat number `step`. Unset if its runs overlap. */
  readonly waitMs?: (step: number) => readonly [least: number, most: number];
  /** How long after one run the next starts beside it. */
  readonly overlapsAfterMs?: number;
}

/** What a policy does to a call, with the settings that it has now. One that does none of it only admits or refuses. */
export interface Traits {
  /** One line for `explain`, which passes over a policy without one. */
  readonly summary?: string | undefined;
  /** Nothing is known of it, so the worst is taken for granted. */
  readonly unknown?: true;
  /** The longest that it keeps a call from going inward. */
  readonly waitMs?: number;
  /** Whether calls wait for their turn however little time they have left. */
  readonly paces?: true;
  /** The longest that a call spends in it, where that is not `waitMs` more than inside it. */
  readonly worstMs?: (innerMs: number) => number;
  /** When it cancels what is inside it. */
  readonly deadlineMs?: number;
  /** How long what is inside it goes on, if the caller is cancelled after `callerMs`. Default: no longer. */
  readonly outlastsMs?: (callerMs: number) => number;
  readonly repeats?: Repeats;
  /** It may answer in place of the work: after a fault, or with what it has stored. */
  readonly answers?: 'faults' | 'stored';
  /** Whether the user has said which outcomes it acts on. */
  readonly selective?: boolean;
  /** It opens a circuit on what it sees of the outcomes. */
  readonly judges?: {
    readonly handle: Handle | undefined;
    readonly hearsSilence: boolean;
    readonly slowCallMs: number | undefined;
  };
  /** It holds a slot for each call, and has `running`, `queued` and `abandoned`. */
  readonly holdsSlots?: true;
  /** The policies that a call goes on through, inside this one. */
  readonly contains?: () => readonly object[];
}

export const UNKNOWN: Traits = {
  summary: 'your own: it may wait and repeat without limit',
  unknown: true,
  waitMs: Infinity,
  repeats: { most: Infinity },
};

/** A rule for each option. One that is in the type and not here, or the reverse, does not compile. */
export type Fields<Options> = Readonly<Record<Exclude<keyof Options, keyof CommonOptions>, Rule>>;

export interface Description<Options = object, Own extends Rules = Rules> {
  /** The name of its factory. */
  readonly kind: string;
  readonly fields: Own;
  readonly exclusive?: Rule['exclusive'];
  /** Whether the policy is as good as new whenever it is not `busy`. */
  readonly forgets?: true;
  /** Says what is wrong with a combination of valid options. */
  conflict?(options: Options): string | false;
  /** Of the defaults, those that have a meaning beside the given options, and any that follow from those. */
  implied?(given: Options, defaults: Readonly<Record<string, unknown>>): object;
  traits(settings: Resolved<Options, Own>, given: Options, clock: Clock): Traits;
}

const rules = new WeakMap<Description, Rule>();

/** The rule for a whole object of options. It is kept, since a partition's policy is built during a call. */
export function ruleOf(description: Description): Rule {
  const { fields, exclusive, conflict } = description;
  const rule = rules.get(description) ?? section({ ...fields, name: text, clock: clockRule }, { exclusive, conflict });
  rules.set(description, rule);
  return rule;
}
