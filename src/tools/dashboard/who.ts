// One token is shared by all operators, so it does not say who acts.

import type { IncomingMessage } from 'node:http';
import { MAX_BY } from '../../settings/decide.js';

/** Gives the user that the host's own sign-in has found for a request, if any. */
export type Identify = (request: IncomingMessage) => string | undefined | Promise<string | undefined>;

export const MAX_NAME = 60;

/** On one line, and without the marks that turn the direction of the text after them. */
const tidy = (text: string, max: number): string =>
  text
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
    .trim()
    .slice(0, max);

export async function userOf(request: IncomingMessage, identify: Identify | undefined): Promise<string | undefined> {
  const user = await identify?.(request);
  return (typeof user === 'string' && tidy(user, MAX_BY)) || undefined;
}

/** Anyone can type any name, so the address always goes with it, and it cannot pass for a user who signed in. */
export function claimant({ socket }: IncomingMessage, name = ''): string {
  const address = socket.remoteAddress?.replace(/^::ffff:(?=\d+\.)/, '') ?? 'an unknown address';
  const given = tidy(name, MAX_NAME);
  return given ? `${given} (${address})` : address;
}
