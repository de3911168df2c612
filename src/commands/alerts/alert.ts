import type { AlertRule } from '../../settings/alert-rules.js';

/** A command or group for which a rule's condition holds now. */
export interface Breach {
  readonly command?: string;
  readonly group?: string;
  /** The measured share or milliseconds; for `circuitOpen`, the number of open circuits. */
  readonly value: number;
}

/** An alert that is firing: its rule, what it is about, and since when. */
export interface Alert extends Breach {
  /** The name of its rule. */
  readonly alert: string;
  readonly when: AlertRule['when'];
  readonly above?: number | undefined;
  /** When the condition began to hold, in milliseconds since 1970. */
  readonly since: number;
  /** The main error of its command or group, as text, if calls are failing. */
  readonly error?: string | undefined;
  /** What the fallback is failing with, if it is. */
  readonly fallbackError?: string | undefined;
  /** If calls are failing, the share of all whose callers get an error. At 0, fallbacks answer every one. */
  readonly userErrorRate?: number | undefined;
}
