import type { Alert } from './alert.js';

const percent = (share: number): string => `${Math.round(share * 1_000) / 10}%`;

/** Such as `errorRate is 35%, above 20%`. */
export function conditionOf({ when, value, above = 0 }: Alert): string {
  if (when === 'circuitOpen') return 'the circuit is open';
  const figure = when === 'p99' ? (ms: number): string => `${Math.round(ms)} ms` : percent;
  return `${when} is ${figure(value)}, above ${figure(above)}`;
}

/** What callers get and why, as clauses. None, if no call is failing. */
export function effectsOf({ error, fallbackError, userErrorRate }: Alert): string[] {
  const effect = userErrorRate ? `users get errors in ${percent(userErrorRate)} of calls` : 'answered by a fallback';
  return [
    userErrorRate !== undefined && effect,
    error && `main error: ${error}`,
    fallbackError && `the fallback fails too: ${fallbackError}`,
  ].filter((clause): clause is string => !!clause);
}

export const reasonOf = (alert: Alert): string => [conditionOf(alert), ...effectsOf(alert)].join('; ');
