import { check } from '../../engine/options.js';
import { withMethods } from '../../engine/rules.js';
import { host } from '../../engine/runtime/host.js';
import type { Progress } from './types.js';

/** The part of a writable stream that `progressLine` needs. */
export interface Terminal {
  write(text: string): unknown;
  readonly isTTY?: boolean | undefined;
  readonly columns?: number | undefined;
}

/** Where lines cannot be rewritten, as in a log file, there is one this often. */
const LOG_MS = 10_000;

const figure = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });

function span(ms: number): string {
  const seconds = Math.ceil(ms / 1_000);
  if (seconds < 100) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 100 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function lineOf({ done, failed, total, perSecond, elapsedMs, remainingMs, why, finished }: Progress): string {
  return (
    [
      total ? `${figure(done)} of ${figure(total)} (${Math.floor((100 * done) / total)}%)` : `${figure(done)} done`,
      failed > 0 && `${figure(failed)} failed`,
      finished ? `in ${span(elapsedMs)}` : `${figure(perSecond)}/s`,
      !finished && remainingMs && `${span(remainingMs)} left`,
      why && `waiting: ${why}`,
    ]
      .filter(Boolean)
      .join(', ')
      // A policy's name must not steer the terminal.
      .replace(/\p{Cc}/gu, ' ')
  );
}

/**
 * An `onProgress` that keeps one line up to date on a terminal, and elsewhere writes a line every ten seconds.
 * @example
 * map(ids, getUser, { onProgress: progressLine() });
 */
export function progressLine(terminal: Terminal = host?.stderr as Terminal): (progress: Progress) => void {
  check('progressLine', 'the argument', terminal, withMethods('write'));
  let dueMs = LOG_MS;
  return (progress) => {
    const { finished, elapsedMs } = progress;
    if (terminal.isTTY) {
      // A line that wraps can no longer be rewritten.
      const line = lineOf(progress).slice(0, (terminal.columns || 80) - 1);
      terminal.write(`\r${line}\x1b[K${finished ? '\n' : ''}`);
    } else if (finished || elapsedMs >= dueMs) {
      dueMs = finished ? LOG_MS : elapsedMs + LOG_MS;
      terminal.write(`${lineOf(progress)}\n`);
    }
  };
}
