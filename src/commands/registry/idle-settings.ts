// Settings that are valid and in force, and still do nothing.

import type { ChaosSettings } from '../../settings/command-settings.js';
import type { Override } from '../../settings/overrides.js';
import { type PartName, REPEATS } from '../../settings/parts.js';
import type { Behaviour } from '../blueprint.js';
import type { Hub } from '../hub.js';
import type { Pool } from '../pool.js';
import type { Stack } from '../stack.js';
import type { Watched } from './watched.js';

type Why = string | false | undefined;

export const NO_BREAKER = 'it has no breaker';
const LOWEST = 'no priority is below low';
const NO_FLEET = 'its registry has joined no fleet';

function idleChaos(chaos: ChaosSettings | false, { chaosAllowed, clock }: Hub): Why {
  if (!chaos || Number(chaos.expiresAt) <= clock.wallTime()) return 'the experiment has ended';
  if (!chaosAllowed) return 'its code does not allow chaos';
  const { errorRate, delayMs, delayRate, result, resultRate } = chaos;
  const injects = errorRate || (delayMs && delayRate !== 0) || (result !== undefined && resultRate !== 0);
  return !injects && 'the experiment has no errors, delay or result to inject';
}

/** A job with several endpoints is cut into commands that each have half of the policies, and is judged by that half. */
export function whyIdleInCommand(stack: Stack, { setting, value }: Override): Why {
  const { settings, identity, definition, hub } = stack;
  const { half, idempotent } = identity;
  const [name = '', option] = setting.split('.');
  const behaviour = half === 'attempt' ? undefined : (definition?.behaviour as Behaviour | undefined);
  if (value === false && !option && name !== 'fallbackEnabled' && name !== 'pooled') return false;
  if (option === 'shared' && value && !hub.fleet) return NO_FLEET;
  if (REPEATS.includes(name as PartName) && half !== 'attempt' && !settings[name as PartName]) {
    return idempotent === false
      ? 'it is not idempotent'
      : 'it is not marked as idempotent, so only an override of that one command turns this on';
  }
  switch (name) {
    case 'force':
      return value === 'closed' && half !== 'call' && !settings.breaker && NO_BREAKER;
    case 'breaker':
      return settings.force !== 'none' && `it is forced ${settings.force}`;
    case 'rateLimit':
      return (
        settings.rateLimit &&
        settings.rateLimit.rate === Infinity &&
        ['burst', 'perMs', 'counts'].includes(option ?? '') &&
        'its rate has no limit'
      );
    case 'shedBelow':
      return value === 'low' && LOWEST;
    case 'timeoutMs':
      return (
        Number(value) > settings.totalTimeoutMs && `its totalTimeoutMs of ${settings.totalTimeoutMs} ends a call sooner`
      );
    case 'idleMs':
      return !identity.presets && behaviour && !behaviour.streams && 'it is not a stream';
    case 'cache':
    case 'requestCache':
      return behaviour && !behaviour.cacheKey && 'it has no cacheKey';
    case 'fallbackEnabled':
    case 'fallbackMaxConcurrent':
      return behaviour && !behaviour.fallback && 'it has no fallback';
    case 'pooled':
      return !value && identity.inWorker && 'work in threads always takes a slot';
    case 'chaos':
      // An expiry that has passed is a way to stop an experiment.
      return (
        half !== 'call' &&
        !(option === 'expiresAt' && Number(value) <= hub.clock.wallTime()) &&
        idleChaos(settings.chaos, hub)
      );
    default:
      return false;
  }
}

export function whyIdleInWatched(watched: Watched | undefined, { setting, value }: Override): Why {
  if (setting === 'shedBelow') return value === 'low' && LOWEST;
  if (setting === 'force') return value === 'closed' && !watched?.breakers.length && NO_BREAKER;
  const force = watched?.entryOf('force')?.value;
  return setting.startsWith('breaker.') && force !== 'none' && `it is forced ${force}`;
}

/** `members` are the commands that name the pool. */
export function whyIdleInPool(pool: Pool, members: readonly Stack[], hub: Hub, { setting, value }: Override): Why {
  const { users, settings } = pool;
  if (!members.some(({ pooled }) => pooled)) return 'its commands have pooled: false';
  switch (setting) {
    case 'maxConcurrent':
      return users.loop === 0 && 'its commands run in threads; set threads';
    case 'threads':
    case 'keepAliveMs':
    case 'maxHeapMb':
      return users.threads === 0 && 'none of its commands runs in threads';
    case 'shared':
      if (!value) return false;
      return hub.fleet ? settings.maxConcurrent === 'adaptive' && 'an adaptive limit is not shared' : NO_FLEET;
    default:
      return false;
  }
}
