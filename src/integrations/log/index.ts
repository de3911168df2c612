import { catalogOf, registryRule } from '../../commands/catalog.js';
import { type ErrorRecord, recordOf } from '../../commands/error-text/error-record.js';
import type { Registry } from '../../commands/registry/registry-types.js';
import { disposable } from '../../engine/listeners.js';
import { check, checkOptions } from '../../engine/options.js';
import { finiteSpan } from '../../engine/rules.js';
import type { Unsubscribe } from '../../engine/types.js';
import { actionEntry, alertEntry, configEntry, STATE_CHANGES, stateEntry } from './changes.js';
import { callEntry, TROUBLES, troubleEntry, webhookEntry, wentWrong } from './faults.js';
import { Logbook } from './logbook.js';
import { type Logger, loggerRule, writerFor } from './loggers.js';

export type { ErrorRecord } from '../../commands/error-text/error-record.js';
export type { Logger } from './loggers.js';

/** The options of `logEvents`. */
export interface LogOptions {
  /** How often repeats are summed up. Default: 5,000. */
  readonly intervalMs?: number | undefined;
}

const INTERVAL_MS = 5_000;

/** Turns a thrown value into plain data of a limited size and without secrets, as in a log line. It never throws. */
export const serializeError = (thrown: unknown): ErrorRecord => recordOf(thrown);

/**
 * Logs what goes wrong in a registry and what changes, with repeats summed up. Healthy calls write nothing. It returns
 * a function that stops the logging and writes the pending summaries.
 * @throws {TypeError} If the logger is none.
 * @example
 * const stop = logEvents(registry, pino());
 */
export function logEvents(registry: Registry, logger: Logger, options: LogOptions = {}): Unsubscribe {
  check('logEvents', 'the first argument', registry, registryRule);
  check('logEvents', 'the logger', logger, loggerRule);
  checkOptions('logEvents', options, { intervalMs: finiteSpan });
  const { hub, stacks } = catalogOf(registry);
  const logbook = new Logbook(hub.clock, options.intervalMs ?? INTERVAL_MS, writerFor(logger));

  // Type by type, so that the registry passes on no event that has no line, such as a cache's hit.
  const stops = [
    registry.on('call', (event) => {
      if (wentWrong(event))
        logbook.add('faults', callEntry(event, stacks.get(event.command)?.identity.half === 'attempt'));
    }),
    ...TROUBLES.map((type) =>
      registry.on(type, (event) => {
        const entry = troubleEntry(event);
        if (entry) logbook.add('faults', entry);
      }),
    ),
    registry.on('webhookError', (event) => logbook.add('faults', webhookEntry(event))),
    ...STATE_CHANGES.map((type) => registry.on(type, (event) => logbook.add('states', stateEntry(event)))),
    registry.on('alert', (event) => logbook.add('alerts', alertEntry(event))),
    registry.on('action', (event) => logbook.add('settings', actionEntry(event))),
    registry.on('config', (event) => logbook.add('settings', configEntry(event))),
    registry.on('configError', (event) => logbook.add('settings', configEntry(event))),
    registry.on('shutdown', ({ type }) => {
      logbook.flush();
      const fields = { event: type, running: hub.calls.size };
      logbook.write({ level: 'info', who: 'registry', what: 'shutting down', fields });
    }),
  ];
  hub.closers.add(logbook.flush);

  return disposable(() => {
    for (const stop of stops) stop();
    hub.closers.delete(logbook.flush);
    logbook.close();
  });
}
