import { useEffect, useState } from 'preact/hooks';
import { remembered } from '../theme.js';
import { Refusal, request } from './api.js';

const NAME_KEY = 'seawall-operator';

/** Whether the server has accepted the token, and who it takes the operator for. */
export interface Operator {
  readonly unlocked: boolean;
  /** Why the token was not accepted. */
  readonly refusal: string | undefined;
  /** Who the server's host says this is. */
  readonly user: string | undefined;
  /** What the operator calls themselves. */
  readonly name: string;
  setName(name: string): void;
}

interface Verdict {
  /** Each try is a new object, so that the same wrong token is answered again. */
  readonly of: object;
  readonly user?: string | undefined;
  readonly refusal?: string;
}

/** Asks again whenever the connection comes back, since the server may then have another token. */
export function useOperator(given: { readonly token: string | undefined }, status: string): Operator {
  const [verdict, setVerdict] = useState<Verdict | undefined>(undefined);
  const [name, setName] = useState(() => remembered('localStorage', NAME_KEY) ?? '');
  const [unanswered, setUnanswered] = useState(0);
  const { token } = given;
  useEffect(() => {
    if (!token || status === 'disconnected' || status === 'connecting') return;
    let wanted = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    request('access', { token })
      .then((response) => response.json())
      .then(
        ({ user }) => wanted && setVerdict({ of: given, user }),
        (error: Error) => {
          if (!wanted) return;
          if (error instanceof Refusal && error.status < 500) setVerdict({ of: given, refusal: error.message });
          else timer = setTimeout(() => setUnanswered(unanswered + 1), 2_000);
        },
      );
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [given, status, unanswered]);
  const current = verdict?.of === given ? verdict : undefined;
  return {
    unlocked: !!current && !current.refusal,
    refusal: current?.refusal,
    user: current?.user,
    name,
    setName: (typed) => setName(remembered('localStorage', NAME_KEY, typed) ?? ''),
  };
}
