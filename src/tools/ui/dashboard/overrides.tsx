import type { JSX, RefObject } from 'preact';
import type { Overview } from '../../dashboard/protocol.js';
import { clockTime, duration, percent, settingText } from '../format.js';
import { href } from './route.js';
import { sameTarget, targetName, useSession } from './session.js';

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
    else joined.push({ target, source, setting: 'chaos', value: part });
  }
  return joined;
}

function overrideText({ setting, value }: Override, now: number): string {
  if (setting !== 'chaos' || !value) return `${setting} = ${settingText(value)}`;
  const { errorRate, delayMs, expiresAt, ...rest } = value as Record<string, number>;
  const parts = [
    errorRate && `${percent(errorRate)} errors`,
    delayMs && `${duration(delayMs)} delay`,
    ...Object.entries(rest).map(([name, each]) => `${name} ${settingText(each)}`),
    expiresAt &&
      `${expiresAt > now ? 'until' : 'ended'} ${Math.abs(expiresAt - now) < 43_200_000 ? clockTime(expiresAt) : new Date(expiresAt).toLocaleString('en-GB')}`,
  ];
  return `chaos: ${parts.filter(Boolean).join(', ')}`;
}

export function OverrideItems({
  overrides,
  home,
}: {
  readonly overrides: readonly Override[];
  readonly home: RefObject<HTMLElement | null>;
}): JSX.Element {
  const { overview, unlocked, act } = useSession();
  const { ownSource, time } = overview;
  const undo = ({ target, setting }: Override): void => {
    // The button is about to go.
    home.current?.focus({ preventScroll: true });
    act({ action: 'undo', target, setting }, `Undo ${setting} of ${targetName(target)}`);
  };
  return (
    <>
      {overrides.map((override) => {
        const { target, setting, source } = override;
        return (
          <li key={JSON.stringify([target, setting, source])} class="notice manual">
            <b>Override</b>
            <span>
              <a href={href(target)}>{targetName(target)}</a> {overrideText(override, time)}{' '}
              {source !== ownSource && <span class="muted">set by {source}</span>}
            </span>
            {unlocked && source === ownSource && (
              <button
                type="button"
                class="push small"
                aria-label={`Undo ${setting} of ${targetName(target)}`}
                onClick={() => undo(override)}
              >
                Undo
              </button>
            )}
          </li>
        );
      })}
    </>
  );
}
