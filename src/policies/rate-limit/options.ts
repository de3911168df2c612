import type { Description, Fields } from '../../engine/description.js';
import type { Hooks, QueueEvent, RejectEvent } from '../../engine/events.js';
import { type Resolved, show } from '../../engine/options.js';
import {
  finiteSpan,
  hooks,
  isRecord,
  oneOf,
  optional,
  positive,
  required,
  rule,
  section,
  wait,
} from '../../engine/rules.js';
import type { CommonOptions } from '../../engine/types.js';
import { duration } from '../../engine/words.js';

export type RateLimitEvent = RejectEvent | QueueEvent;

/** One limit of a `rateLimit`: the main one, or an entry of `also`. */
export interface LimitOptions {
  /** The most tokens that calls may take in any span of `perMs`. With `burst`, the tokens earned every `perMs`. */
  readonly rate: number;
  /** The period of `rate`. A limit in `also` uses the main limit's period by default. */
  readonly perMs?: number | undefined;
  /** Makes it a token bucket of this size, which is then the most that one call can cost. @default None */
  readonly burst?: number | undefined;
  /** With `'calls'`, each call takes one token, whatever its `cost` or `charge`. @default `'cost'` */
  readonly counts?: 'cost' | 'calls' | undefined;
}

/** The options of `rateLimit`. */
export interface RateLimitOptions extends LimitOptions, CommonOptions, Hooks<RateLimitEvent> {
  /** [Further limits](docs/policies/rate-limit.md#several-limits) by name. A call must fit all of them. */
  readonly also?: Readonly<Record<string, LimitOptions>> | undefined;
  /** How long a call may wait for its tokens. A call that would wait longer is refused at once. */
  readonly maxWaitMs?: number | undefined;
}

const limitFields = {
  rate: required(positive),
  perMs: finiteSpan,
  burst: positive,
  counts: oneOf('cost', 'calls'),
} satisfies Fields<LimitOptions>;

/** A name is part of a setting's path, of a key in Redis and of a header. */
function badName(also: object): string | false {
  const name = Object.keys(also).find((each) => !/^[\w-]{1,64}$/.test(each));
  return name !== undefined && `the name of a limit must be 1 to 64 letters, digits, _ or -; got ${show(name)}`;
}

export const fields = {
  ...limitFields,
  perMs: optional(finiteSpan, 1_000),
  also: rule('limits by name', isRecord, { type: 'named', item: section(limitFields), conflict: badName }),
  maxWaitMs: optional(wait, 0),
  ...hooks('onReject', 'onQueue'),
} satisfies Fields<RateLimitOptions>;

/** One of a policy's limits, with its defaults. */
export interface Limit {
  /** Unset for the first. */
  readonly name: string | undefined;
  readonly rate: number;
  readonly perMs: number;
  readonly burst: number | undefined;
  readonly countsCalls: boolean;
  /** What one call can take at most. */
  readonly most: number;
}

/** The last list of a single limit. The partitions of a family mostly have the same, and so share it. */
let lone: readonly Limit[] = [];

function limitOf({ rate, burst, counts }: LimitOptions, perMs: number, name?: string): Limit {
  return { name, rate, perMs, burst, countsCalls: counts === 'calls', most: burst ?? Math.max(1, rate) };
}

const areAlike = (a: Limit, b: Limit | undefined): boolean =>
  !!b && a.rate === b.rate && a.perMs === b.perMs && a.burst === b.burst && a.countsCalls === b.countsCalls;

export function limitsOf(settings: Resolved<RateLimitOptions, typeof fields>): readonly Limit[] {
  const { perMs, also } = settings;
  const first = limitOf(settings, perMs);
  if (also) return [first].concat(Object.entries(also).map(([name, each]) => limitOf(each, each.perMs ?? perMs, name)));
  if (!areAlike(first, lone[0])) lone = [first];
  return lone;
}

const summaryOf = ({ name, rate, perMs, countsCalls }: Limit): string =>
  `${rate}${countsCalls ? ' calls' : ''} per ${duration(perMs)}${name ? ` (${name})` : ''}`;

export const rateLimitDescription: Description<RateLimitOptions, typeof fields> = {
  kind: 'rateLimit',
  fields,
  traits: (settings) => ({
    summary: limitsOf(settings).map(summaryOf).join(' and '),
    waitMs: settings.maxWaitMs,
    paces: true,
  }),
  forgets: true,
};

export const amountOf = (limit: Limit, cost: number): number => (limit.countsCalls ? 1 : cost);

/** The limit that a call of this cost can never pass, if there is one. */
export function tooSmall(limits: readonly Limit[], cost: number): Limit | undefined {
  for (const limit of limits) if (amountOf(limit, cost) > limit.most) return limit;
  return undefined;
}

export const isFree = (limits: readonly Limit[], cost: number): boolean =>
  cost === 0 && !limits.some(({ countsCalls }) => countsCalls);

/** The one limit, if it is a plain token bucket. Then waits add up, and tokens can be promised for later. */
export const loneBucket = (limits: readonly Limit[]): Limit | undefined =>
  limits.length === 1 && limits[0]?.burst && !limits[0].countsCalls ? limits[0] : undefined;

/** Here and in a fleet. */
export function whyRefused(limit: Limit, cost: number): string {
  const { name, rate, perMs, burst, most } = limit;
  const amount = amountOf(limit, cost);
  const which = name ? ` (${name})` : '';
  if (amount <= most) return `is over its rate of ${rate} per ${perMs} ms${which}`;
  return `can never admit a cost of ${amount}: its ${burst ? 'burst' : 'rate'} is ${burst ?? rate}${which}`;
}
