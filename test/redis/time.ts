// Virtual time for fleets on a real Redis. It stands still while a script, an announcement or the packing of statistics
// is under way, and the scripts are told it in place of Redis's own, so that what happens within so many milliseconds is
// the same on any machine. Keys still expire in real time.
import { syncBuiltinESMExports } from 'node:module';
import { callbackify, promisify } from 'node:util';
import zlib from 'node:zlib';
import { vi } from 'vitest';

const STEP_MS = 10;
const GIVE_UP_MS = 60_000;
const REAL_TIME = "redis.call('TIME')";

type Twin = Record<'connect' | 'subscribe' | 'ping', (...args: unknown[]) => Promise<unknown>> & {
  on(event: string, listener: () => void): void;
};

const { gzip, gunzip } = zlib;

function useZlib(functions: object): void {
  Object.assign(zlib, functions);
  syncBuiltinESMExports();
}

const turn = () => new Promise((resolve) => setImmediate(resolve));

export class VirtualTime {
  readonly #epoch = Date.now();
  readonly #unanswered = new Set<Promise<unknown>>();
  /** The connections on which the fleets have subscribed. */
  readonly #twins = new Set<Twin>();
  #mayHaveAnnounced = false;

  constructor() {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    // No process joins a fleet at the very moment at which its clock starts.
    vi.advanceTimersByTime(10_000);
    const awaited = (step: typeof gzip) => callbackify((input: Buffer) => this.#await(promisify(step)(input)));
    useZlib({ gzip: awaited(gzip), gunzip: awaited(gunzip) });
  }

  end(): void {
    vi.useRealTimers();
    useZlib({ gzip, gunzip });
  }

  govern(client: object): void {
    const target = client as Record<string, (source: string, ...rest: unknown[]) => Promise<unknown>>;
    const send = target.eval.bind(target);
    target['evalsha' in target ? 'evalsha' : 'evalSha'] = () => Promise.reject(new Error('NOSCRIPT'));
    target.eval = (source, ...rest) => {
      if (!source.includes(REAL_TIME)) throw new Error('This script reads the time in another way');
      const answer = send(
        source.replace(REAL_TIME, `{ '0', '${1_000 * (this.#epoch + performance.now())}' }`),
        ...rest,
      );
      this.#mayHaveAnnounced = true;
      return this.#await(answer);
    };
    const source = client as { duplicate(options: object): Twin };
    const duplicate = source.duplicate.bind(source);
    source.duplicate = (options) => {
      const twin = duplicate(options);
      const [connect, subscribe] = [twin.connect.bind(twin), twin.subscribe.bind(twin)];
      twin.connect = () => this.#await(connect());
      twin.subscribe = (...args) => this.#await(subscribe(...args).then(() => this.#twins.add(twin)));
      for (const event of ['end', 'error']) twin.on(event, () => this.#twins.delete(twin));
      return twin;
    };
  }

  #await(answer: Promise<unknown>): Promise<unknown> {
    const done = () => this.#unanswered.delete(answer);
    this.#unanswered.add(answer);
    answer.then(done, done);
    return answer;
  }

  /** Does not wait for Redis, which may be frozen. */
  async jump(ms: number): Promise<void> {
    await turn();
    vi.advanceTimersByTime(ms);
    await turn();
    await turn();
  }

  async advance(ms: number, stepMs = STEP_MS): Promise<void> {
    await this.#answered();
    for (let left = ms; left > 0; left -= stepMs) {
      vi.advanceTimersByTime(Math.min(left, stepMs));
      await this.#answered();
    }
  }

  /** Gives how long it took. */
  async until(holds: () => unknown): Promise<number> {
    await this.#answered();
    let ms = 0;
    for (; !(await holds()); ms += STEP_MS) {
      if (ms > GIVE_UP_MS) throw new Error(`This never held: ${holds}`);
      await this.advance(STEP_MS);
    }
    return ms;
  }

  async #answered(): Promise<void> {
    for (await turn(); this.#unanswered.size > 0 || this.#mayHaveAnnounced; await turn()) {
      this.#mayHaveAnnounced = false;
      await Promise.allSettled(this.#unanswered);
      // The answer comes after all that was announced before it.
      await Promise.allSettled(Array.from(this.#twins, (twin) => twin.ping()));
    }
  }
}
