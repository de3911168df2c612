import { fieldOf } from '../../engine/result.js';
import { overAllAttempts } from '../classify/aws.js';
import { lookUp, type Table } from '../classify/causes.js';
import { type Classify, judgeAws } from '../classify/classify.js';
import { classifier } from './classifier.js';

/** What goes wrong in the SDK itself. */
const BY_MESSAGE: Table = [
  // It has the same name as a timeout after the request has left.
  ['unsent', /(did not establish a connection|^Socket timed out without establishing a connection)/],
  // SQS has taken the message, and its checksum differs.
  ['unknown', /^(InvalidChecksumError$|Invalid MD5 checksum on messages: )/],
  ['caller', /^(Region is missing|Resolved credential object is not valid|(No|Empty) value provided for input HTTP)/],
];

const BY_NAME: Table = [['caller', /^((Credentials|Token)Provider|Endpoint)Error$/]];

/**
 * Gives the kind of fault for the errors of any service in version 3 of the AWS SDK. Give the client `maxAttempts: 1`,
 * or the SDK repeats a call whose answer was lost.
 * @example
 * command({ name: 'send', run: () => sqs.send(message), idempotent: false, retry: true, classify: aws });
 */
export const aws: Classify = /* @__PURE__ */ classifier((error) => {
  const own = lookUp(BY_NAME, fieldOf(error, 'name')) ?? lookUp(BY_MESSAGE, fieldOf(error, 'message'));
  // The time matters only to the wait, which the command reads for itself.
  return own ? overAllAttempts(error, own) : judgeAws(error, 0)?.kind;
});
