import type { FaultKind } from '../../engine/fault.js';
import { check, checkOptions } from '../../engine/options.js';
import { callback, oneOf } from '../../engine/rules.js';
import { ignore } from '../../engine/runtime/host.js';
import type { Context } from '../../engine/types.js';
import { readCauses } from '../classify/causes.js';
import type { Classify } from '../classify/classify.js';
import { connect, giveBack, type PgClient, type PgPool } from './pg-connection.js';
import { postgres, readPostgres } from './postgres.js';

/** The options of `transaction`. */
export interface TransactionOptions {
  /** Default: the session's, which is `'read committed'` unless the server says otherwise. */
  readonly isolation?: 'read committed' | 'repeatable read' | 'serializable' | undefined;
}

/** What `transaction` returns: options to spread into those of `command`. Options that follow them replace them. */
export interface Transaction<Args extends unknown[], T> {
  readonly run: (context: Context, ...args: Args) => Promise<T>;
  readonly classify: Classify;
  readonly idempotent: false;
  readonly repeatThrottled: true;
  readonly retry: typeof RETRY;
}

/** Of those that contend for a row only one wins each round, so they need many quick retries, and a budget would fail a burst. */
const RETRY = { retries: 10, delay: { baseMs: 20, maxMs: 1_000 }, budget: false } as const;

const fields = { isolation: oneOf('read committed', 'repeatable read', 'serializable') };

/** A `Client` has `connect` too. What was given is not shown, since it may hold a password. */
function checkPool(pool: unknown): void {
  if (typeof Object(pool).connect !== 'function' || !('idleCount' in Object(pool)))
    throw new TypeError('transaction: the pool must be a Pool of pg, and not a Client, its options or a URL');
}

/** How far the transaction got decides an error's kind. The error itself must come back unchanged. */
const kinds = new WeakMap<object, FaultKind>();
const kindOf = (error: unknown) => postgres({ ok: false, error }) as FaultKind | undefined;

const classify: Classify = (outcome) => {
  if (outcome.ok) return undefined;
  // Only the work throws what is no object.
  return Object(outcome.error) === outcome.error ? kinds.get(outcome.error as object) : 'caller';
};

function fail(error: unknown, kind: FaultKind): never {
  kinds.set(Object(error), kind);
  throw error;
}

/** Before the work has run, even a lost connection has done nothing. */
function failEarly(error: unknown): never {
  const kind = kindOf(error) ?? 'unsent';
  return fail(error, kind === 'unknown' ? 'unsent' : kind);
}

function notCommitted(): Error {
  const message =
    'transaction: PostgreSQL rolled back in place of the commit, since a statement had failed. ' +
    'Let its error through, or roll back to a savepoint.';
  return Object.assign(new Error(message), { code: '25P02' });
}

async function attempt<Client extends PgClient, T>(
  pool: PgPool<Client>,
  begin: string,
  signal: AbortSignal,
  work: (client: Client) => T | PromiseLike<T>,
): Promise<T> {
  const client = await connect(pool, signal).catch(failEarly);
  if (signal.aborted) {
    client.release();
    throw signal.reason;
  }
  // pg reports a lost connection to the statement and as an event, which would end the process if nobody listened.
  client.on('error', ignore);
  const onAbort = (): void => giveBack(pool, client, false);
  signal.addEventListener('abort', onAbort);
  let [begun, clean] = [false, true];
  try {
    await client.query(begin);
    begun = true;
    const value = await work(client);
    if ((await client.query('COMMIT')).command !== 'COMMIT') throw notCommitted();
    return value;
  } catch (error) {
    clean = await client.query('ROLLBACK').then(
      () => true,
      () => false,
    );
    if (!begun) failEarly(error);
    // The server has just answered, so an error that is not its own or the driver's is the work's.
    return fail(error, clean ? (readCauses(error, readPostgres) ?? 'caller') : 'unknown');
  } finally {
    signal.removeEventListener('abort', onAbort);
    if (!signal.aborted) giveBack(pool, client, clean);
  }
}

/**
 * The options of a command that runs `work` in a PostgreSQL transaction, on a connection from a pool of pg. The work is
 * run again after a conflict, so it must do nothing outside the database. It is never run again after a commit that may
 * have happened. A timeout or an abort stops its statement, rolls it back and frees its place in the pool.
 * @throws {TypeError} If an argument is invalid.
 * @example
 * const pay = command({ name: 'pay', ...transaction(pool, (db, id: number) => db.query(update, [id])) });
 */
export function transaction<Client extends PgClient, Args extends unknown[], T>(
  pool: PgPool<Client>,
  work: (client: Client, ...args: Args) => T | PromiseLike<T>,
  options: TransactionOptions = {},
): Transaction<Args, T> {
  checkPool(pool);
  check('transaction', 'the work', work, callback);
  checkOptions('transaction', options, fields);
  const begin = options.isolation ? `BEGIN ISOLATION LEVEL ${options.isolation.toUpperCase()}` : 'BEGIN';
  return {
    run: ({ signal }, ...args) => attempt(pool, begin, signal, (client) => work(client, ...args)),
    classify,
    idempotent: false,
    repeatThrottled: true,
    retry: RETRY,
  };
}
