import { fieldOf } from '../../engine/result.js';
import { lookUp, type Table } from '../classify/causes.js';
import type { Classify } from '../classify/classify.js';
import { mysqlKind } from '../classify/sql.js';
import { classifier } from './classifier.js';

const BY_CODE: Table = [
  ['unsent', /^(HANDSHAKE_\w+|POOL_NONEONLINE)$/],
  ['throttled', /^POOL_(CONNLIMIT|ENQUEUELIMIT)$/],
  ['unknown', /^PROTOCOL_(CONNECTION_LOST|SEQUENCE_TIMEOUT)$/],
  ['caller', /^POOL_NOEXIST$/],
];

/** For those that have no code, or had none in earlier versions. */
const BY_MESSAGE: Table = [
  ['throttled', /^(No connections available|Queue limit reached)\.$/],
  // This statement never left. But it is often the ROLLBACK after a lost COMMIT, whose error it then hides.
  ['unknown', /(^| - )Can't (add new command when connection is|write) in closed state$/],
  ['caller', /^(Pool is closed\.$|Bind parameters must )/],
];

/**
 * Gives the kind of fault for the errors of MySQL, MariaDB and mysql2, even when an ORM has wrapped them.
 * @example
 * command({ name: 'addOrder', run: () => pool.query(insert), idempotent: false, retry: true, classify: mysql });
 */
export const mysql: Classify = /* @__PURE__ */ classifier(
  (error) =>
    mysqlKind(error) ?? lookUp(BY_CODE, fieldOf(error, 'code')) ?? lookUp(BY_MESSAGE, fieldOf(error, 'message')),
);
