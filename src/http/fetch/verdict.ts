import { type Classify, judgeByDefault, judgeByUser } from '../../commands/classify/classify.js';
import { quotasOf } from '../../commands/classify/quota-headers.js';
import type { Judgement } from '../../engine/fault.js';
import { decide } from '../../engine/options.js';
import type { Clock } from '../../engine/runtime/clock.js';
import { Answered, settled } from './answered.js';
import { Reading } from './body/reading.js';
import { HttpStatusError, isFaultStatus } from './faults.js';
import type { Received } from './messages.js';

/** What a client judges its responses by. */
export interface Judge {
  readonly name: string;
  readonly failWhen: ((response: never) => boolean) | undefined;
  readonly classifiers: readonly Classify[];
  readonly clock: Clock;
}

/** Whether a response from `url` is an answer or a fault, and of which kind. */
export function verdictOn(
  { name, failWhen, classifiers, clock }: Judge,
  url: URL,
  response: Received,
): Answered | { readonly error: HttpStatusError; readonly judged: Judgement } {
  const { status, headers } = response;
  const wallTime = clock.wallTime();
  // Another origin speaks of its own quotas.
  const isOwn = !response.redirected || response.url?.startsWith(`${url.origin}/`);
  const quotas = isOwn ? quotasOf(headers, wallTime) : undefined;
  let judged: Judgement | undefined;
  try {
    judged = judgeByUser(name, classifiers, { ok: true, value: response }, wallTime);
    if (
      !judged &&
      !(failWhen ? decide(name, 'failWhen', failWhen, response as never) : isFaultStatus(response, wallTime))
    )
      return new Answered(status, () => response, response.body ? new Reading(clock) : undefined, quotas);
  } catch (mistake) {
    // Thrown from here, it would be retried and held against the server.
    return new Answered(status, () => {
      throw mistake;
    });
  }
  const error = new HttpStatusError(url.origin, status, headers as Headers);
  if (!judged && !isFaultStatus(response, wallTime)) judged = judgeByDefault({ ok: true, value: response }, wallTime);
  judged ??= judgeByDefault({ ok: false, error }, wallTime);
  settled.set(error, { ...judged, quotas });
  return { error, judged };
}
