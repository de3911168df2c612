// Everything goes to standard error. Standard output may be the program's own product.

import { kindOf } from '../../commands/error-text/error-record.js';
import { systemClock } from '../../engine/runtime/clock.js';
import type { Outcome } from '../../engine/types.js';
import { Logbook } from '../../integrations/log/logbook.js';
import { type Logger, writerFor } from '../../integrations/log/loggers.js';
import { lineFrom, type Origin } from '../../integrations/log/wording.js';

const SUM_UP_MS = 5_000;

export type Output = Logger & { readonly warn: (message: string) => unknown };

export function loggerFor(name: string): Output {
  // A console of its own swallows a closed pipe's error, and is not the one that the program may have redirected.
  let own: Console | undefined;
  const at = (level: string) => (message: string) => {
    own ??= new console.Console({ stdout: process.stderr });
    own.log('%s', `${name} ${level}: ${message}`);
  };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

export type Deed = 'retried a call' | 'refused a call' | 'timed out a call' | 'held back a call';

export type Rehearsals = (
  deed: Deed,
  call: Omit<Origin, 'type'> & { readonly group: string },
  fault: Outcome | undefined,
) => void;

/** Says what would have been done, with repeats summed up as in any log. */
export function rehearsalLog(logger: Logger): Rehearsals {
  const logbook = new Logbook(systemClock, SUM_UP_MS, writerFor(logger));
  return (deed, call, fault) =>
    logbook.add('faults', {
      kind: `${deed} ${fault?.ok === false ? kindOf(fault.error) : ''} ${call.command}`,
      topic: deed,
      group: call.group,
      line: () => lineFrom({ ...call, type: 'observed' }, { level: 'warn', what: `would have ${deed}`, fault }, false),
    });
}
