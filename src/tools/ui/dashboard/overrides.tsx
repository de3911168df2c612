import type { JSX, RefObject } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { sameTarget } from '../../../settings/targets.js';
import type { Overview } from '../../dashboard/protocol.js';
import { assignment, clockTime, duration, percent, settingText } from '../format.js';
import { Press } from './press.js';
import { href } from './route.js';
import { useSession } from './session.js';
import { targetName } from './target-name.js';

type Override = Overview['overrides'][number];

/** The parts of a chaos experiment are valid only together, so they are shown and undone as one. */
export function joinExperiments(overrides: readonly Override[]): Override[] {
  const joined: Override[] = [];
  for (const override of overrides) {
    const { target, source, setting, value } = override;
    if (!setting.startsWith('chaos.')) {
      joined.push(override);
      continue;
    }
    const part = { [setting.slice('chaos.'.length)]: value };
    const begun = joined.find(
      (each) => each.setting === 'chaos' && each.source === source && sameTarget(each.target, target),
    );
    if (begun) Object.assign(begun.value as object, part);
    else joined.push({ ...override, setting: 'chaos', value: part });
  }
  return joined;
}

function overrideText({ setting, value }: Override): string {
  if (setting !== 'chaos' || !value) return assignment(setting, value);
  const { errorRate, delayMs, expiresAt: _, ...rest } = value as Record<string, number>;
  const parts = [
    errorRate && `${percent(errorRate)} errors`,
    delayMs && `${duration(delayMs)} delay`,
    ...Object.entries(rest).map(([name, each]) => `${name} ${settingText(each)}`),
  ];
  return `chaos: ${parts.filter(Boolean).join(', ') || 'as configured'}`;
}

function endText({ setting, value, expiresAt }: Override, now: number): string | undefined {
  const end = (setting === 'chaos' ? Object(value).expiresAt : undefined) ?? expiresAt;
  if (end === undefined) return undefined;
  const time = Math.abs(end - now) < 43_200_000 ? clockTime(end) : new Date(end).toLocaleString('en-GB');
  return `${end > now ? 'until' : 'stopped at'} ${time}`;
}

/** Longer than a double tap takes, and than it takes to see that a row has moved. */
const SETTLE_MS = 700;

/** True for a moment after `what` has changed, and at first. */
function useSettling(what: string): boolean {
  const [settled, setSettled] = useState<string | undefined>(undefined);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(what), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [what]);
  return settled !== what;
}

interface ItemProps {
  readonly override: Override;
  readonly place: number;
  /** Takes the focus from a button that is about to go. */
  readonly home: RefObject<HTMLElement | null>;
}

function Item({ override, place, home }: ItemProps): JSX.Element {
  const { overview, locked, orders } = useSession();
  const { target, setting, source, by } = override;
  const [said, own] = [overrideText(override), source === overview.ownSource];
  // When a row goes, for whatever reason, the next slides under the pointer.
  const settling = useSettling(`${place} ${said}`);
  const text = `Undo ${setting} of ${targetName(target)}`;
  const undo = (): void => {
    home.current?.focus({ preventScroll: true });
    orders.give({ action: { action: 'undo', target, setting }, text });
  };
  const remarks = [endText(override, overview.time), by && `by ${by}`, !own && `set in ${source}`].filter(Boolean);
  return (
    <li class="notice manual">
      <span>
        <a href={href(target)}>{targetName(target)}</a> {said} <span class="muted">{remarks.join(', ')}</span>
      </span>
      {!locked && own && (
        <Press class="push small" aria-label={text} waiting={orders.busy} settling={settling} onPress={undo}>
          Undo
        </Press>
      )}
    </li>
  );
}

export function OverrideItems({
  overrides,
  home,
}: { readonly overrides: readonly Override[] } & Pick<ItemProps, 'home'>): JSX.Element {
  return (
    <>
      {overrides.map((override, place) => (
        <Item
          key={JSON.stringify([override.target, override.setting, override.source])}
          override={override}
          place={place}
          home={home}
        />
      ))}
    </>
  );
}
