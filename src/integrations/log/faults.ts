// What is said of calls that went wrong. These repeat at the rate of the calls.

import { kindOf } from '../../commands/error-text/error-record.js';
import { redact } from '../../commands/error-text/redact.js';
import type { BodyErrorEvent, CallEvent, CommandPolicyEvent, WebhookErrorEvent } from '../../commands/events.js';
import type { FallbackResult, OutcomeName } from '../../commands/stats/activity.js';
import type { GiveUpEvent } from '../../engine/events.js';
import { failure, success } from '../../engine/result.js';
import type { Entry } from './digest.js';
import { lineFrom, lineOf, type Saying } from './wording.js';

const ENDINGS: Readonly<Record<OutcomeName, string | undefined>> = {
  success: undefined,
  cached: undefined,
  ignored: undefined,
  cancelled: undefined,
  failure: 'failed',
  timeout: 'timed out',
  shortCircuited: 'met an open circuit',
  poolRejected: 'was refused by the pool',
  semaphoreRejected: 'was over maxConcurrent',
  rateLimited: 'was rate limited',
  shed: 'was shed',
};

const RESCUES: Readonly<Record<FallbackResult, string>> = {
  success: ', and a fallback answered',
  stale: ', and a stale value answered',
  failure: ', and its fallback failed',
  rejected: ', and too many fallbacks were running',
  missing: '',
};

const NO_RETRY: Readonly<Record<Exclude<GiveUpEvent['reason'], 'retries'>, string>> = {
  budget: 'the retry budget is used up',
  deadline: 'too little time is left',
  unsafe: 'the work must not run twice',
  overload: 'it was shed',
  spent: 'retries were used up further down',
};

export const wentWrong = ({ outcome }: CallEvent): boolean => ENDINGS[outcome] !== undefined;

/** `inner` is for an endpoint's command, whose calls are the attempts of another. */
function sayCall(event: CallEvent, inner: boolean): Saying {
  const { outcome, fallback, attempts, durationMs } = event;
  // Without a fallback result, the caller had left before there was one.
  const harmless = inner || !fallback || fallback === 'success' || fallback === 'stale';
  return {
    level: harmless ? 'warn' : 'error',
    what: `${inner ? 'an attempt' : 'a call'} ${ENDINGS[outcome]}${fallback ? RESCUES[fallback] : ''}`,
    fault: 'error' in event ? failure(event.error) : success(undefined),
    fields: { outcome, fallback, attempts, durationMs: Math.round(durationMs), inner: inner || undefined },
  };
}

export function callEntry(event: CallEvent, inner: boolean): Entry {
  const { command, group, outcome, fallback, error } = event;
  const topic = `${outcome} ${fallback} ${inner}`;
  // The outcome says all of a refusal, and those come fastest.
  const kind = outcome === 'failure' ? kindOf(error) : '';
  return {
    kind: `${topic} ${kind} ${command}`,
    topic,
    group,
    line: (full) => lineFrom(event, sayCall(event, inner), full),
  };
}

export const TROUBLES = [
  'bodyError',
  'retry',
  'giveUp',
  'fallbackError',
  'refreshError',
  'storeError',
  'reclaim',
  'overflow',
  'inject',
] as const;
export type Trouble = (CommandPolicyEvent | (BodyErrorEvent & { readonly pool?: undefined })) & {
  readonly type: (typeof TROUBLES)[number];
};

function sayTrouble(event: Trouble): Saying | undefined {
  switch (event.type) {
    case 'bodyError':
      return { level: 'error', what: "a response's body broke off", fault: failure(event.error) };
    case 'retry': {
      const fields = { attempt: event.attempt, delayMs: Math.round(event.delayMs) };
      return { level: 'info', what: 'an attempt failed and will be retried', fault: event.outcome, fields };
    }
    case 'giveUp': {
      const { reason, attempt, outcome } = event;
      // The call's own line has the number of attempts.
      if (reason === 'retries') return undefined;
      const what = `an attempt is not retried, since ${NO_RETRY[reason]}`;
      return { level: 'info', what, fault: outcome, fields: { attempt, reason } };
    }
    case 'fallbackError':
      return { level: 'warn', what: 'a fallback failed', fault: failure(event.error), fields: { step: event.step } };
    case 'refreshError':
      return { level: 'warn', what: 'a cached value could not be refreshed', fault: failure(event.error) };
    case 'storeError': {
      const { operation, error } = event;
      return {
        level: 'warn',
        what: `the cache's store failed to ${operation}`,
        fault: failure(error),
        fields: { operation },
      };
    }
    case 'reclaim':
      return { level: 'warn', what: 'work that ignored its signal has lost its slot' };
    case 'overflow':
      return { level: 'warn', what: 'a new partition found no room, and shares the overflow policy' };
    case 'inject':
      return { level: 'info', what: 'chaos disturbed a call' };
  }
}

export function troubleEntry(event: Trouble): Entry | undefined {
  const saying = sayTrouble(event);
  if (!saying) return undefined;
  const { what, fault } = saying;
  const { command, pool, group = `pool ${pool}` } = event;
  const kind = `${what} ${fault?.ok === false ? kindOf(fault.error) : ''} ${command ?? group}`;
  return { kind, topic: what, group, line: (full) => lineFrom(event, saying, full) };
}

export function webhookEntry({ type, alert, error }: WebhookErrorEvent): Entry {
  const name = redact(alert);
  const saying: Saying = {
    level: 'error',
    what: 'its webhook could not be reached',
    fault: failure(error),
    fields: { alert: name },
  };
  const who = `alert ${name}`;
  return {
    kind: `${type} ${kindOf(error)} ${name}`,
    topic: type,
    group: who,
    line: (full) => lineOf(who, type, saying, full),
  };
}
