import { WorkContext } from '../core/call.js';
import type { Context, Policy } from '../core/types.js';
import { CircuitBreaker } from '../policies/breaker/breaker.js';
import { Bulkhead } from '../policies/bulkhead/bulkhead.js';
import { timeout } from '../policies/timeout.js';
import { wrap } from '../policies/wrap.js';
import { type Clock, nextTurn, systemClock, type Timer } from '../runtime/clock.js';
import { evaluate, type RedisClient, type Script } from './client.js';

export const REST_MS = 250;
/** After this a command that Redis never answered no longer holds back the next. */
const GIVE_UP_MS = 30_000;
const LATE_MS = 20;

/** When this process stalls, a reply may be waiting unread behind the timer. That is not Redis's fault. */
const patientClock: Clock = {
  ...systemClock,
  setTimer(ms, callback): Timer {
    let cancelled = false;
    const expire = (): void => nextTurn(() => cancelled || callback());
    let timer = systemClock.setTimer(ms, () => {
      if (systemClock.now() - timer.dueAt > LATE_MS) timer = systemClock.setTimer(ms, expire);
      else expire();
    });
    return {
      dueAt: timer.dueAt,
      cancel() {
        cancelled = true;
        timer.cancel();
      },
    };
  },
};

export interface Connection {
  readonly client: RedisClient;
  readonly timeoutMs: number;
  readonly closed: boolean;
  failed(error: unknown): void;
}

/** One use of Redis, behind a time limit and a breaker of its own: in a cluster, one use can fail while others work. */
export class Channel {
  readonly #connection: Connection;
  readonly #breaker = new CircuitBreaker({ name: 'Redis', consecutiveFailures: 1, breakMs: REST_MS });
  readonly #unanswered = new Bulkhead({ maxConcurrent: Infinity, reclaimMs: GIVE_UP_MS });
  readonly #policy: Policy;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#policy = wrap(
      this.#breaker,
      timeout({ name: 'Redis', ms: connection.timeoutMs, clock: patientClock }),
      this.#unanswered,
    ) as Policy;
  }

  /** Nothing more is sent while a command is overdue, so none pile up in the client. */
  get usable(): boolean {
    return !this.#connection.closed && !this.#breaker.busy && this.#unanswered.abandoned === 0;
  }

  get healthy(): boolean {
    return this.#breaker.state === 'closed';
  }

  /** `texts` are passed as they are, from `ARGV[2]` on. */
  async text(lua: Script, keys: string[], input: object, ...texts: string[]): Promise<string> {
    const connection = this.#connection;
    if (!this.usable) throw new Error(connection.closed ? 'The fleet is closed' : 'Redis is not answering');
    let sent = false;
    const send = (context: Context): Promise<string> => {
      let wanted = true;
      sent = true;
      WorkContext.whenCancelled(context, () => {
        wanted = false;
      });
      return evaluate(connection.client, lua, keys, [JSON.stringify(input), ...texts], () => wanted);
    };
    try {
      return await this.#policy.execute(send);
    } catch (error) {
      if (sent) connection.failed(error);
      throw error;
    }
  }

  async json<Reply>(lua: Script, keys: string[], input: object, ...texts: string[]): Promise<Reply> {
    return JSON.parse(await this.text(lua, keys, input, ...texts)) as Reply;
  }
}
