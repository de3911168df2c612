import { type CommandSnapshot, isOpen, type Snapshot } from '../stats/snapshot.js';

/** The options of `registry.health`. */
export interface HealthOptions {
  /**
   * Commands or groups that the process is of no use without. Default: none, because a dependency's outage would take
   * every process out of service at once, fallbacks and all.
   */
  readonly requires?: readonly string[] | undefined;
}

/** What `registry.health` returns: whether the process should get traffic, and what is wrong. */
export interface Health {
  /** `degraded`: there are `reasons`, such as an alert. `down`: a required circuit is open, or it is shutting down. */
  readonly status: 'ok' | 'degraded' | 'down';
  /** The answer to a readiness check: anything but `down`. */
  readonly ready: boolean;
  readonly reasons: readonly string[];
}

/** An open circuit that has had no call for this long is waiting for one to probe with, as a half-open one is. */
const UNUSED_MS = 5_000;

/** `unusedMs` says how long a command's open circuit has had no call. */
export function healthOf(
  { commands, groups, alerts }: Snapshot,
  closed: boolean,
  requires: readonly string[],
  unusedMs: (command: string) => number,
): Health {
  const open = Object.values(commands).filter(({ state }) => isOpen(state));
  // A process that is out of service gets no calls, so one of them could never be the probe.
  const isOut = ({ name, state }: CommandSnapshot): boolean =>
    isOpen(state) && state !== 'half-open' && !(state === 'open' && unusedMs(name) >= UNUSED_MS);
  const lacking = requires.some((name) => {
    const members = groups[name]?.commands.flatMap((each) => commands[each] ?? []) ?? [];
    // Endpoints stand in for each other.
    const endpoints = members.filter(({ inner }) => inner);
    const needed = [commands[name] ?? [], members.filter(({ inner }) => !inner)].flat();
    return needed.some(isOut) || (endpoints.length > 0 && endpoints.every(isOut));
  });
  const reasons = [
    ...(closed ? ['shutting down'] : []),
    ...open.map(({ name, state }) => `the circuit of ${name} is ${state}`),
    ...alerts.map(({ alert, command, group }) => `${alert} is firing for ${command ?? group}`),
    // It may be defined later, but a misspelt name must not pass for a healthy one.
    ...requires
      .filter((name) => !commands[name] && !groups[name])
      .map((name) => `${name} is required, but not defined`),
  ];
  const ready = !closed && !lacking;
  return { status: ready ? (reasons.length > 0 ? 'degraded' : 'ok') : 'down', ready, reasons };
}
