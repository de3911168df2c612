import type { IncomingMessage } from 'node:http';
import { show } from '../../engine/options.js';
import { object } from '../../engine/rules.js';
import type { ConflictError } from '../../settings/conflicts.js';
import { type Terms, termRules } from '../../settings/decide.js';
import type { Action } from '../../settings/overrides.js';
import { examplesOf, fromText } from '../../settings/scalars.js';
import { type Answer, answerOf, type Failure } from './answer.js';
import type { Feed } from './feed.js';
import { HttpError } from './protocol.js';
import { awaitReports } from './reports.js';
import { claimant, MAX_NAME } from './who.js';

/** An action that failed, with more to say than a message. */
export class ActionError extends HttpError {
  readonly failure: Failure;

  constructor(status: number, failure: Failure) {
    super(status, failure.error);
    this.failure = failure;
  }
}

const MAX_BODY_BYTES = 16 * 1024;
const tooLarge = (): HttpError => new HttpError(413, `A request may have at most ${MAX_BODY_BYTES} bytes`);

function parseJson(body: string | Buffer): unknown {
  try {
    return JSON.parse(String(body));
  } catch {
    throw new HttpError(400, 'The body is not valid JSON');
  }
}

async function readJson(request: IncomingMessage & { readonly body?: unknown }): Promise<unknown> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? ''))
    throw new HttpError(415, 'The body must be application/json');
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
  // The server that it is mounted in may have read it, and parsed it too.
  const { body } = request;
  if (request.readableEnded) return typeof body === 'string' || Buffer.isBuffer(body) ? parseJson(body) : body;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return parseJson(Buffer.concat(chunks));
}

/** The target and the settings are checked where they are applied. */
function readAction(body: unknown): Terms & { readonly action: Action } {
  const { action, target, settings, setting, revision, forMs: lasts, by, ...rest } = Object(body);
  const expect = (holds: boolean, name: string, expected: string, value: unknown): void => {
    if (!holds) throw new HttpError(400, `${name} must be ${expected}; got ${show(value)}`);
  };
  const { forMs: span } = termRules;
  const forMs = fromText(span, lasts) as number | undefined;
  expect(['set', 'undo', 'reset'].includes(action), 'action', 'set, undo or reset', action);
  expect(action !== 'set' || object.test(settings), 'settings', 'an object', settings);
  expect(setting === undefined || typeof setting === 'string', 'setting', 'a string', setting);
  expect(revision === undefined || termRules.revision.test(revision), 'revision', 'a number of 0 or more', revision);
  expect(forMs === undefined || action === 'set', 'forMs', 'left out unless the action is set', lasts);
  expect(forMs === undefined || span.test(forMs), 'forMs', span.expected + examplesOf(span), lasts);
  expect(
    by === undefined || (typeof by === 'string' && by.length <= MAX_NAME),
    'by',
    `at most ${MAX_NAME} characters of text`,
    by,
  );
  // A misspelled end would leave an override in place for good.
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined)
    throw new HttpError(
      400,
      `${show(unknown)} is unknown; allowed: action, target, settings, setting, forMs, by, revision`,
    );
  return {
    action: { action, target, ...(action === 'set' && { settings }), ...(action === 'undo' && { setting }) },
    revision,
    by,
    ...(forMs !== undefined && { forMs }),
  };
}

function errorOf(cause: Error): HttpError {
  const { name, message: error, revision, already } = cause as Error & Pick<ConflictError, 'revision' | 'already'>;
  if (name === 'ConflictError') return new ActionError(409, { error, revision, already });
  if (name === 'UnconfirmedError') return new HttpError(503, error);
  if (cause instanceof TypeError || cause instanceof RangeError) return new HttpError(400, error);
  return new ActionError(503, { error: `Nothing was changed: ${error}`, changed: false });
}

/** `user` is who the host says is acting. */
export async function perform(feed: Feed, request: IncomingMessage, user: string | undefined): Promise<Answer> {
  const { action, by, ...terms } = readAction(await readJson(request));
  let acted: Awaited<ReturnType<Feed['source']['act']>>;
  try {
    acted = await feed.source.act(action, { ...terms, by: user ?? claimant(request, by) });
  } catch (cause) {
    const error = errorOf(cause as Error);
    // The operator is asked to look again, and must then see the other's change.
    if (error.status === 409) await feed.announce();
    throw error;
  }
  await feed.announce();
  const { effect, unchanged, revision } = acted;
  if (effect) return answerOf(action, acted, { effects: [[undefined, effect]] });
  return answerOf(action, acted, unchanged ? { effects: [] } : await awaitReports(feed, revision));
}
