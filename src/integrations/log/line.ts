import type { ErrorRecord } from '../../commands/error-text/error-record.js';

export type Level = 'info' | 'warn' | 'error';

/** No field may be named as one of pino's or winston's own: `name`, `level`, `time`, `message`, `stack`, `cause`, `err`. */
export interface Fields {
  readonly event: string;
  readonly outcome?: string | undefined;
  readonly fallback?: string | undefined;
  readonly status?: string | undefined;
  readonly error?: ErrorRecord | undefined;
  readonly [other: string]: unknown;
}

/** Its message reads "who (where): what (how often): why". */
export interface Line {
  readonly level: Level;
  /** The command, pool or source. */
  readonly who: string;
  /** The partition or the request. */
  readonly where?: string | undefined;
  /** One of a fixed set of phrases, by which the lines of many commands are put together. */
  readonly what: string;
  readonly often?: string | undefined;
  readonly why?: string | undefined;
  readonly fields: Fields;
}

const aside = (text: string | undefined): string => (text ? ` (${text})` : '');

export const messageOf = ({ who, where, what, often, why }: Line): string =>
  `${who}${aside(where)}: ${what}${aside(often)}${why ? `: ${why}` : ''}`;
