import type { FaultKind } from '../../engine/fault.js';
import { fieldOf } from '../../engine/result.js';
import { lookUp, type Table } from '../classify/causes.js';
import type { Classify } from '../classify/classify.js';
import { postgresKind } from '../classify/sql.js';
import { classifier } from './classifier.js';

/** pg's own errors have no code. */
const PG: Table = [
  ['unsent', /^(timeout expired|timeout exceeded when trying to connect)$/],
  ['unsent', /^Connection terminated due to connection timeout$/],
  ['unsent', /^(The server does not support SSL connections|There was an error establishing an SSL connection)$/],
  // Knex puts the statement before the message.
  ['unknown', /(^| - )(Connection terminated( unexpectedly)?|Query read timeout)$/],
  // This statement never left. But it is often the ROLLBACK after a lost COMMIT, whose error it then hides.
  ['unknown', /(^| - )Client (has encountered a connection error|was closed) and is not queryable$/],
  ['caller', /^(Cannot use a pool after calling end|Client has already been connected|Client was passed a null)/],
  ['caller', /^(A query must have either text|Query values must be an array|Prepared statements must be unique)/],
  ['caller', /^(SASL: .*client password must be|Password must be a string|circular reference detected while)/],
];

const POSTGRES_JS: Table = [
  ['unsent', /^CONNECT_TIMEOUT$/],
  ['unknown', /^CONNECTION_(CLOSED|DESTROYED|ENDED)$/],
  ['caller', /^(UNDEFINED_VALUE|MAX_PARAMETERS_EXCEEDED|NOT_TAGGED_CALL|UNSAFE_TRANSACTION)$/],
];

export const readPostgres = (error: unknown): FaultKind | undefined =>
  postgresKind(error) ?? lookUp(POSTGRES_JS, fieldOf(error, 'code')) ?? lookUp(PG, fieldOf(error, 'message'));

/**
 * Gives the kind of fault for the errors of PostgreSQL, pg and postgres.js, even when an ORM has wrapped them.
 * @example
 * command({ name: 'addOrder', run: () => pool.query(insert), idempotent: false, retry: true, classify: postgres });
 */
export const postgres: Classify = /* @__PURE__ */ classifier(readPostgres);
