import { useEffect, useRef, useState } from 'preact/hooks';
import { keyOf } from '../../dashboard/names.js';
import { type CommandView, HttpError, type Overview } from '../../dashboard/protocol.js';
import { request } from './api.js';
import { type Recalled, withLostOverrides } from './lost-overrides.js';

const EVERY_MS = 1_000;
/** Enough for the count in the title of a tab that nobody is looking at. */
const HIDDEN_EVERY_MS = 5_000;
const RETRY_MS = 2_000;
/** The server answers from memory, so a longer wait is a dead connection. */
const PATIENCE_MS = 8_000;

interface Seen {
  readonly status: 'connecting' | 'live' | 'disconnected' | 'locked';
  readonly reason?: string | undefined;
  /** The last that came. It stays on show while the connection is lost. */
  readonly overview?: Recalled | undefined;
}

export interface Live extends Seen {
  /** Asks now, as after an action. It resolves once the answer, or the lack of one, is known. */
  renew(): Promise<void>;
}

const processKey = (process: string | undefined): string | undefined => process && keyOf(process);

/** Asks each second and keeps no connection, so any number of tabs can share the six that a browser allows. */
export function useLive(token: string | undefined, process: string | undefined): Live {
  const [seen, setSeen] = useState<Seen>({ status: 'connecting' });
  const renew = useRef(async () => {});
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let latest: AbortController | undefined;
    let first: '' | undefined = '';
    async function ask(): Promise<void> {
      const startedAt = performance.now();
      const own = new AbortController();
      clearTimeout(timer);
      // An earlier request is left to end, but what it brings is older, and is dropped.
      latest = own;
      const deadline = setTimeout(() => own.abort(), PATIENCE_MS);
      try {
        const query = { process: processKey(process), first };
        const text = await (await request('overview', { token, query, signal: own.signal })).text();
        if (latest !== own) return;
        const overview: Overview = JSON.parse(text);
        first = undefined;
        setSeen({ status: 'live', overview: withLostOverrides(overview) });
        timer = setTimeout(ask, startedAt + (document.hidden ? HIDDEN_EVERY_MS : EVERY_MS) - performance.now());
      } catch (error) {
        if (latest !== own) return;
        const refusal = error instanceof HttpError ? error : undefined;
        const status = refusal?.status === 401 ? 'locked' : 'disconnected';
        setSeen((old) => ({ ...old, status, reason: refusal?.message }));
        if (status !== 'locked') timer = setTimeout(ask, RETRY_MS);
      } finally {
        clearTimeout(deadline);
      }
    }
    const onShown = (): unknown => document.hidden || ask();
    document.addEventListener('visibilitychange', onShown);
    renew.current = ask;
    void ask();
    return () => {
      document.removeEventListener('visibilitychange', onShown);
      clearTimeout(timer);
      latest = undefined;
    };
  }, [token, process]);
  return { ...seen, renew: () => renew.current() };
}

/** Fetched again with each overview, but one request at a time, so that a slow source ties up no more connections. */
export function useCommandView(
  name: string,
  token: string | undefined,
  process: string | undefined,
  overview: Overview,
): CommandView | undefined {
  const [view, setView] = useState<CommandView | undefined>(undefined);
  const turn = useRef<Promise<void> | undefined>(undefined);
  useEffect(() => {
    let wanted = !overview.problem;
    async function load(): Promise<void> {
      if (!wanted) return;
      const query = { name: keyOf(name), process: processKey(process) };
      const next: CommandView = JSON.parse(await (await request('command', { token, query })).text());
      setView((old) => ({ ...next, details: next.details ?? old?.details }));
    }
    // The overview tells of a lost connection, and of a command that is gone.
    turn.current = (turn.current?.then(load) ?? load()).catch(() => undefined);
    return () => {
      wanted = false;
    };
  }, [overview]);
  return view;
}
