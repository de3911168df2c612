import type { Fields } from '../engine/description.js';
import {
  count,
  either,
  finiteWait,
  isRecord,
  oneOf,
  optional,
  type Rule,
  type Rules,
  required,
  share,
  text,
  wait,
} from '../engine/rules.js';
import { type DocumentRule, refusing, settingsSection } from './read.js';
import { fromText } from './scalars.js';

/** The condition under which an alert fires, and where to send it. */
export interface AlertRule {
  readonly when: 'circuitOpen' | 'errorRate' | 'userErrorRate' | 'fallbackRate' | 'p99' | 'poolSaturation';
  /** A share from 0 to 1, or milliseconds for `p99`. `circuitOpen` takes none. */
  readonly above?: number | undefined;
  /** Watches this command. With neither this nor `group`, it watches each command by itself. */
  readonly command?: string | undefined;
  /** Watches this group as a whole. */
  readonly group?: string | undefined;
  /** How long the condition must hold to fire, and how long it must be gone to resolve. */
  readonly forMs?: number | undefined;
  /** Rates and p99 count only with this many calls in the window. */
  readonly minimumCalls?: number | undefined;
  /** Is sent a JSON POST when the alert fires and when it resolves. */
  readonly webhook?: string | undefined;
}

const THRESHOLDS: Rules = {
  errorRate: share,
  userErrorRate: share,
  fallbackRate: share,
  p99: wait,
  poolSaturation: share,
};

function isWebhook(value: unknown): boolean {
  const url = typeof value === 'string' && URL.canParse(value) ? new URL(value) : undefined;
  return !!url && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

// The value is not repeated: such an address often is the secret.
const webhook: DocumentRule = {
  ...refusing('must be an http or https URL without a user or password', isWebhook),
  type: 'text',
  schema: { pattern: '^https?://' },
};

export const alertFields = {
  when: required(oneOf('circuitOpen', ...Object.keys(THRESHOLDS))),
  above: either(wait, share),
  command: text,
  group: text,
  forMs: optional(finiteWait, 30_000),
  minimumCalls: optional(count(1), 10),
  webhook,
} satisfies Fields<AlertRule>;

const exclusive = [['command', 'group']];

/** What `above` may be depends on `when`. */
const alertOn = (when: string, above: Rule): Rule =>
  settingsSection(
    { ...alertFields, above },
    { exclusive, test: (value) => isRecord(value) && fromText(alertFields.when, value.when) === when },
  );

const anyAlert = settingsSection(alertFields, { exclusive });

export const alertRule: DocumentRule = {
  ...either(
    alertOn('circuitOpen', { ...refusing('has no meaning for circuitOpen'), type: 'data' }),
    ...Object.entries(THRESHOLDS).map(([when, above]) => alertOn(when, required(above))),
    anyAlert,
  ),
  shownAs: anyAlert,
};
