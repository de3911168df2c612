import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Recalled } from './lost-overrides.js';
import type { Operator } from './operator.js';
import type { Orders } from './orders.js';

export interface Session {
  readonly overview: Recalled;
  readonly token: string | undefined;
  readonly process: string | undefined;
  /** Why the controls cannot be used now, if so. */
  readonly locked: string | undefined;
  readonly operator: Operator;
  readonly orders: Orders;
}

export const SessionContext = createContext<Session | undefined>(undefined);
export const useSession = (): Session => useContext(SessionContext) as Session;
