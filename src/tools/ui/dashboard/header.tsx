import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { nameText, plural } from '../format.js';
import { Logo, ThemeButton } from '../theme.js';
import type { Live } from './live.js';
import { Press } from './press.js';
import { href, type Route } from './route.js';

export function TokenForm({ onToken }: { onToken(token: string): void }): JSX.Element {
  return (
    <form
      class="row"
      onSubmit={(event) => {
        event.preventDefault();
        onToken(String(new FormData(event.currentTarget).get('token')).trim());
      }}
    >
      <input
        name="token"
        type="password"
        aria-label="Token"
        placeholder="Token"
        autocomplete="off"
        required
        ref={focusOnce}
      />
      <Press class="primary">Unlock</Press>
    </form>
  );
}

const focusOnce = (element: HTMLElement | null): void => element?.focus();

const STATUS = {
  connecting: ['Connecting', 'muted'],
  live: ['Live', 'good'],
  disconnected: ['Disconnected', 'bad'],
  locked: ['Locked', 'warn'],
};

export interface HeaderProps {
  readonly live: Live;
  readonly route: Route;
  readonly unlocked: boolean;
  onToken(token: string): void;
}

export function Header({ live: { status, overview }, route, unlocked, onToken }: HeaderProps): JSX.Element {
  const [asking, setAsking] = useState(false);
  const [label, tone] = status === 'live' && overview?.problem ? ['Stale', 'warn'] : STATUS[status];
  const processes = overview?.fleet?.ids;
  const choose = (process: string): void => {
    location.hash = href({ ...route, process: process || undefined });
  };
  return (
    <header class="top">
      <a class="brand" href={href({})}>
        <Logo /> seawall
      </a>
      <span class={`connection ${tone}`} role="status">
        {label}
      </span>
      {processes && (
        <select
          aria-label="Process"
          value={route.process ?? ''}
          onChange={({ currentTarget }) => choose(currentTarget.value)}
        >
          <option value="">
            {processes.length === 1 ? 'The only process' : `All ${plural(processes.length, 'process', 'processes')}`}
          </option>
          {[...new Set([...processes, route.process ?? []].flat())].map((id) => (
            <option key={id} value={id}>
              {nameText(id)}
            </option>
          ))}
        </select>
      )}
      <span class="push" />
      {overview && !overview.controls && <span class="muted">Read-only</span>}
      {overview?.controls && !unlocked && asking && <TokenForm onToken={onToken} />}
      {overview?.controls && (unlocked || !asking) && (
        <Press
          class="quiet"
          onPress={() => {
            setAsking(!unlocked);
            if (unlocked) onToken('');
          }}
        >
          {unlocked ? 'Lock controls' : 'Unlock controls'}
        </Press>
      )}
      <ThemeButton />
    </header>
  );
}
