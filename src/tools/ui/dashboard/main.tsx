import { type JSX, render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { isOpen } from '../../../commands/stats/snapshot.js';
import type { Target } from '../../../settings/overrides.js';
import { clockTime } from '../format.js';
import { keepToken, takeToken } from './api.js';
import { Confirm } from './confirm.js';
import { Header, TokenForm } from './header.js';
import { type Live, useLive } from './live.js';
import { useOperator } from './operator.js';
import { useOrders } from './orders.js';
import { type Filter, OverviewPage } from './overview-page.js';
import { Empty } from './parts.js';
import { href, useRoute } from './route.js';
import { SessionContext } from './session.js';
import { targetName } from './target-name.js';
import { TargetPage } from './target-page.js';
import { Toast } from './toast.js';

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

function whyLocked({ status, overview }: Live, unlocked: boolean): string | undefined {
  if (status !== 'live') return 'The page is disconnected, so the controls are off.';
  if (!overview?.controls) return 'Read-only. Start the dashboard with a token to use these.';
  return unlocked ? undefined : 'Unlock the controls to use them.';
}

function App(): JSX.Element {
  const [given, setGiven] = useState(() => ({ token: takeToken() }));
  const { token } = given;
  const [filter, setFilter] = useState<Filter>({ search: '', order: 'worst' });
  const main = useRef<HTMLElement>(null);
  const route = useRoute(() => {
    const found = takeToken();
    if (found) setGiven((old) => (old.token === found ? old : { token: found }));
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

  const operator = useOperator(given, status);
  const orders = useOrders(live, token, operator.name);
  // The answer to a token is shown until it is closed, or another token is tried.
  const [heard, setHeard] = useState<object | undefined>(undefined);
  const refusal = heard !== given && operator.refusal;

  useEffect(() => orders.tell(undefined), [command, group, pool]);
  useEffect(() => {
    const open = overview?.commands.filter(({ state }) => isOpen(state)).length;
    document.title = `${open ? `(${open} open) ` : ''}${target ? `${targetName(target)} · ` : ''}seawall`;
  });

  const onToken = (typed: string): void => {
    keepToken(typed);
    orders.tell(undefined);
    setGiven({ token: typed || undefined });
  };
  const { unlocked } = operator;
  const locked = whyLocked(live, unlocked);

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
          <SessionContext.Provider value={{ overview, token, process, locked, operator, orders }}>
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
      {orders.question && <Confirm question={orders.question} onClose={orders.dismiss} />}
      <Toast
        message={refusal ? { label: 'Refused', tone: 'bad', text: refusal } : orders.message}
        onClose={() => (refusal ? setHeard(given) : orders.tell(undefined))}
      />
    </>
  );
}

render(<App />, document.getElementById('app') as HTMLElement);
