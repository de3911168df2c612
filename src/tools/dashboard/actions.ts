import type { IncomingMessage } from 'node:http';
import { show } from '../../engine/options.js';
import { object } from '../../engine/rules.js';
import type { Action } from '../../settings/overrides.js';
import { HttpError } from './protocol.js';
import type { Source } from './source.js';

export type ActionRequest = Action & { readonly revision?: number | undefined };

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
function readAction(body: unknown): ActionRequest {
  const { action, target, settings, setting, revision } = Object(body);
  const expect = (holds: boolean, name: string, expected: string, value: unknown): void => {
    if (!holds) throw new HttpError(400, `${name} must be ${expected}; got ${show(value)}`);
  };
  expect(['set', 'undo', 'reset'].includes(action), 'action', 'set, undo or reset', action);
  expect(action !== 'set' || object.test(settings), 'settings', 'an object', settings);
  expect(setting === undefined || typeof setting === 'string', 'setting', 'a string', setting);
  expect(revision === undefined || typeof revision === 'number', 'revision', 'a number', revision);
  return { action, target, revision, ...(action === 'set' && { settings }), ...(action === 'undo' && { setting }) };
}

export async function perform(source: Source, request: IncomingMessage): Promise<void> {
  const { revision, ...action } = readAction(await readJson(request));
  try {
    await source.act(action, revision);
  } catch (error) {
    const { name, message } = error as Error;
    if (name === 'ConflictError') throw new HttpError(409, message);
    if (error instanceof TypeError || error instanceof RangeError) throw new HttpError(400, message);
    throw new HttpError(503, `The change may not have been stored: ${message}`);
  }
}
