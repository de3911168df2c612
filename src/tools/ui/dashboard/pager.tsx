import type { JSX } from 'preact';
import { count } from '../format.js';

/** One page of a list, so that an update draws few rows and what follows the list is never far down. */
export function paged<T>(
  items: readonly T[],
  size: number,
  wanted: number,
  turnTo: (page: number) => void,
): [shown: T[], pager: JSX.Element | null] {
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.min(wanted, last);
  const shown = items.slice(page * size, (page + 1) * size);
  if (last === 0) return [shown, null];
  return [
    shown,
    <nav key="pager" class="pager" aria-label="Pages">
      <span class="muted">
        {count(page * size + 1)}–{count(page * size + shown.length)} of {count(items.length)}
      </span>
      <button type="button" aria-label="Previous page" disabled={page === 0} onClick={() => turnTo(page - 1)}>
        ‹
      </button>
      <button type="button" aria-label="Next page" disabled={page === last} onClick={() => turnTo(page + 1)}>
        ›
      </button>
    </nav>,
  ];
}
