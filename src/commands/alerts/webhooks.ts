import { asPolicy, type BasePolicy } from '../../engine/base-policy.js';
import { Call } from '../../engine/call.js';
import { detached } from '../../engine/caller.js';
import { warn } from '../../engine/listeners.js';
import { asProtected } from '../../engine/protected.js';
import { unwanted } from '../../engine/result.js';
import { keepAlive } from '../../engine/runtime/keep-alive.js';
import { bulkhead } from '../../policies/bulkhead/bulkhead.js';
import { partitioned } from '../../policies/partitioned/partitioned.js';
import { retry } from '../../policies/retry/retry.js';
import { timeout } from '../../policies/timeout.js';
import { wrap } from '../../policies/wrap.js';
import type { AlertEvent } from '../events.js';
import type { Hub } from '../hub.js';
import { conditionOf, effectsOf } from './words.js';

/** A dependency's message must not become a link or call a channel, as `<!channel>` and `@all` would. */
const inert = (text: string): string =>
  text
    .replaceAll('<', '‹')
    .replaceAll('>', '›')
    .replace(/(?<!\w)@/g, '＠');

/** Chat services show the field `text`, so their incoming webhooks work as they are. */
function summary(event: AlertEvent): string {
  const { status, alert, command, group, when } = event;
  const subject = command === undefined ? `group ${group}` : `command ${command}`;
  if (status === 'resolved') return `${alert} has resolved for ${subject}`;
  const condition = when === 'circuitOpen' ? 'circuit open' : conditionOf(event);
  return `${alert} is firing for ${subject}: ${[condition, ...effectsOf(event).map(inert)].join('; ')}`;
}

export class Webhooks {
  readonly #hub: Hub;
  readonly #policy: BasePolicy;
  /** Ended one by one, since on workerd no signal can serve two requests. */
  readonly #sending = new Set<Call>();
  #closed = false;

  constructor(hub: Hub) {
    const { clock } = hub;
    this.#hub = hub;
    const policy = wrap(
      // One at a time to each address, so that "resolved" cannot overtake "firing".
      partitioned(() => bulkhead({ name: 'webhook', maxConcurrent: 1, maxQueue: 1_000, clock }), { max: 100 }),
      retry({ retries: 2, delay: { baseMs: 1_000 }, clock }),
      timeout({ name: 'webhook', ms: 5_000, clock }),
    );
    this.#policy = asPolicy('alerts', 'the policy', policy);
  }

  send(url: string, event: AlertEvent): void {
    if (this.#closed) return;
    const body = JSON.stringify({ ...event, text: summary(event) });
    const post = async ({ signal }: { signal: AbortSignal }): Promise<void> => {
      const response = await asProtected(() =>
        fetch(url, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body,
          signal,
          // A redirect is then a failure. workerd refuses the mode `error`.
          redirect: 'manual',
        }),
      );
      await response.body?.cancel();
      if (!response.ok) throw new Error(`The webhook answered ${response.status}`);
    };
    const report = (error: unknown): void => {
      const { events } = this.#hub;
      if (this.#closed) return;
      if (events.wants('webhookError')) events.emit({ type: 'webhookError', alert: event.alert, error });
      else warn(`The webhook of the alert "${event.alert}" could not be reached`, error);
    };
    detached(() => {
      const call = new Call(post, { partition: url });
      this.#sending.add(call);
      const sent = call.promise(this.#policy.route, true).catch(report);
      keepAlive(sent.finally(() => this.#sending.delete(call)));
    });
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#sending) call.abort(unwanted('The registry has shut down'));
  }
}
