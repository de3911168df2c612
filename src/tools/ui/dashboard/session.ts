import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Action, Target } from '../../../settings/overrides.js';
import type { CommandRow, Overview } from '../../dashboard/protocol.js';

export interface Session {
  readonly overview: Overview;
  readonly token: string | undefined;
  readonly process: string | undefined;
  /** Whether the controls can be used now. */
  readonly unlocked: boolean;
  /**
   * Asks first if it is for a group or for every command, and shows how it went. `text` says it as an order, and
   * `revision` is what the operator saw when they began.
   */
  act(action: Action, text: string, revision?: number): void;
}

export const SessionContext = createContext<Session | undefined>(undefined);
export const useSession = (): Session => useContext(SessionContext) as Session;

export function targetName({ command, group, pool }: Target): string {
  if (group !== undefined) return `group ${group}`;
  return pool === undefined ? (command ?? 'every command') : `pool ${pool}`;
}

export const covers = (target: Target, { name, group, pool }: CommandRow): boolean =>
  (target.command ?? name) === name && (target.group ?? group) === group && (target.pool ?? pool) === pool;

export const sameTarget = (a: Target, b: Target): boolean =>
  a.command === b.command && a.group === b.group && a.pool === b.pool;
