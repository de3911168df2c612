import type { Definition } from '../../../commands/definition.js';
import { timedOut } from '../../../engine/result.js';
import type { Timer } from '../../../engine/runtime/clock.js';

/** Limits one wait for a body. A limit that nobody chose does not apply to a body that may well be `quiet`. */
export function limitWait({ stack }: Definition, quiet: boolean, stalled: (error: unknown) => void): Timer | undefined {
  const { idleMs, unchosen } = stack.settings;
  if (idleMs === Infinity || (quiet && unchosen.idleMs)) return undefined;
  return stack.hub.clock.setTimer(idleMs, () =>
    stalled(timedOut(`${stack.identity.name} body`, `after ${idleMs} ms`, undefined).error),
  );
}
