import { type JSX, render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Target } from '../../../settings/overrides.js';
import { HttpError } from '../../dashboard/protocol.js';
import { clockTime, plural } from '../format.js';
import { keepToken, request, takeToken } from './api.js';
import { Confirm, type Question } from './confirm.js';
import { Header, TokenForm } from './header.js';
import { type Live, useLive } from './live.js';
import { type Filter, OverviewPage } from './overview-page.js';
import { Empty } from './parts.js';
import { href, useRoute } from './route.js';
import { covers, type Session, SessionContext, targetName } from './session.js';
import { TargetPage } from './target-page.js';

interface Message {
  readonly text: string;
  readonly failed?: boolean;
}

function Staleness({ live: { status, reason, overview } }: { readonly live: Live }): JSX.Element | null {
  if (status !== 'disconnected' && !overview?.problem) return null;
  const cause = status === 'disconnected' ? (reason ?? 'The server cannot be reached') : overview?.problem;
  return (
    <p class="notice bad" role="alert">
      <b>{status === 'disconnected' ? 'Disconnected' : 'Stale'}</b>
      <span>
        {cause}. {!!overview?.time && `These figures are from ${clockTime(overview.time)}. `}Trying again.
      </span>
    </p>
  );
}

function App(): JSX.Element {
  const [token, setToken] = useState(takeToken);
  const [tries, setTries] = useState(0);
  const [accepted, setAccepted] = useState<string | undefined>(undefined);
  const [message, setMessage] = useState<Message | undefined>(undefined);
  const [question, setQuestion] = useState<Question | undefined>(undefined);
  const [filter, setFilter] = useState<Filter>({ search: '', order: 'worst' });
  const main = useRef<HTMLElement>(null);
  const route = useRoute(() => {
    const given = takeToken();
    if (given) setToken(given);
    // The link that was followed is gone, and the keyboard would otherwise start again from nowhere.
    if (document.activeElement?.tagName !== 'SELECT') main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  const { process, command, group, pool } = route;
  const target = (
    command !== undefined ? { command } : group !== undefined ? { group } : pool !== undefined && { pool }
  ) as Target | false;
  const live = useLive(token, process);
  const { overview, status } = live;

  useEffect(() => {
    if (!token || status === 'disconnected' || status === 'connecting') return;
    request('access', { token }).then(
      () => setAccepted(token),
      (error: Error) => {
        if (!(error instanceof HttpError)) return;
        // The server may have come back with another token.
        setAccepted(undefined);
        setMessage({ text: error.message, failed: true });
      },
    );
  }, [token, status, tries]);
  useEffect(() => {
    const timer = message && !message.failed ? setTimeout(() => setMessage(undefined), 4_000) : undefined;
    return () => clearTimeout(timer);
  }, [message]);
  useEffect(() => {
    const open = overview?.commands.filter(({ state }) => state === 'open' || state === 'half-open').length;
    document.title = `${open ? `(${open} open) ` : ''}${target ? `${targetName(target)} · ` : ''}seawall`;
  });

  const onToken = (given: string): void => {
    keepToken(given);
    setMessage(undefined);
    setToken(given || undefined);
    setTries(tries + 1);
  };
  const unlocked = token !== undefined && accepted === token;
  const usable = unlocked && status === 'live';
  const send: Session['act'] = (action, text, revision) =>
    request('actions', { token, body: { ...action, revision } }).then(
      () => live.renew().then(() => setMessage({ text })),
      (error: Error) =>
        setMessage({
          text:
            error instanceof HttpError ? error.message : 'The server did not answer; the change may not have been made',
          failed: true,
        }),
    );
  const act: Session['act'] = (action, text, revision = overview?.fleet?.revision) => {
    const confirm = (): void => send(action, text, revision);
    const { target: of } = action;
    if (action.action === 'undo' || of.command !== undefined || of.pool !== undefined) return confirm();
    const reached = plural(overview?.commands.filter((row) => covers(of, row)).length ?? 0, 'command');
    setQuestion({ text, detail: `This acts on ${reached}${overview?.fleet ? ', in every process' : ''}.`, confirm });
  };

  return (
    <>
      <Header
        live={status === 'locked' ? { ...live, overview: undefined } : live}
        route={route}
        unlocked={unlocked}
        onToken={onToken}
      />
      <main ref={main} tabIndex={-1} class={status === 'disconnected' || overview?.problem ? 'stale' : undefined}>
        <Staleness live={live} />
        {status === 'connecting' && <Empty title="Connecting" />}
        {status === 'locked' && (
          <div class="card">
            <Empty title="This dashboard needs its token">
              <TokenForm onToken={onToken} />
            </Empty>
          </div>
        )}
        {overview && status !== 'locked' && (
          <SessionContext.Provider value={{ overview, token, process, unlocked: usable, act }}>
            {target && (
              <a class="muted back" href={href({})}>
                ← All commands
              </a>
            )}
            {target ? (
              <TargetPage key={JSON.stringify(target)} target={target} />
            ) : (
              <OverviewPage filter={filter} setFilter={setFilter} />
            )}
          </SessionContext.Provider>
        )}
      </main>
      {question && <Confirm question={question} onClose={() => setQuestion(undefined)} />}
      <div class="toast" aria-live="polite">
        {message && (
          <p class={`notice ${message.failed ? 'bad' : 'good'}`}>
            <b>{message.failed ? 'Refused' : 'Done'}</b>
            <span>{message.text}</span>
            <button type="button" class="quiet small" onClick={() => setMessage(undefined)}>
              Close
            </button>
          </p>
        )}
      </div>
    </>
  );
}

render(<App />, document.getElementById('app') as HTMLElement);
