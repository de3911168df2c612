// A process that left cleanly, or that another has replaced, is no loss. So a rolling deploy raises no alarm.

import type { TimelineEntry } from '../../../commands/stats/timeline.js';
import type { FleetNotice } from '../fleet-view.js';
import type { Departure, Moves } from './departures.js';
import { list, processCount } from './words.js';

export type News = Omit<TimelineEntry, 'time' | 'kind'>;

const CALM_SHOWN_MS = 120_000;

const LOSSES = [
  { how: 'silent', what: 'went silent', why: 'Crashed, killed, stalled or cut off from Redis', tone: 'bad' },
  { how: 'loop', what: 'went silent soon after replacing another', why: 'This may be a crash loop', tone: 'bad' },
  { how: 'unknown', what: 'disappeared', why: 'Release 0.1 does not say if it leaves on purpose', tone: 'warn' },
] as const;

const isLoss = ({ how, replaced }: Departure): boolean => how === 'loop' || (how !== 'left' && !replaced);
const idsOf = (departures: readonly Departure[]): string => list([...new Set(departures.map(({ id }) => id))]);

const lossesIn = (departures: readonly Departure[]) =>
  LOSSES.map((kind) => ({ ...kind, lost: departures.filter((each) => each.how === kind.how && isLoss(each)) })).filter(
    ({ lost }) => lost.length > 0,
  );

/** The calm entries name the process only in their detail, so that the timeline folds a deploy into a few lines. */
export function newsOf({ joined, back, gone }: Moves): News[] {
  const calm = ({ id, how }: Departure): News => ({
    text: how === 'left' ? 'A process left cleanly' : 'A process stopped without notice, and was replaced',
    detail: id,
  });
  return [
    ...joined.map((id) => ({ text: 'A process joined', detail: id })),
    ...(back.length > 0 ? [{ text: `${list(back)} came back`, tone: 'good' } as const] : []),
    ...gone.filter((each) => !isLoss(each)).map(calm),
    ...lossesIn(gone).map(
      ({ lost, what, why }): News => ({ text: `${idsOf(lost)} ${what}`, detail: why, tone: 'bad' }),
    ),
  ];
}

/** `count` is how many processes there are now. */
export function departureNotices(recent: readonly Departure[], count: number, time: number): FleetNotice[] {
  const now = `The fleet has ${processCount(count)}.`;
  const losses = lossesIn(recent).map(({ how, lost, what, why, tone }) => {
    return {
      key: how,
      label: 'Gone',
      tone,
      text: `${idsOf(lost)} ${what}. ${why}. ${now}`,
      time: lost.at(-1)?.lastSeen,
    };
  });
  const calm = recent.filter((each) => !isLoss(each) && (count === 0 || time - each.lastSeen < CALM_SHOWN_MS));
  if (calm.length === 0) return losses;
  const [left, replaced] = [calm.filter(({ how }) => how === 'left'), calm.filter(({ how }) => how !== 'left')];
  const text = [
    left.length > 0 && `${idsOf(left)} left cleanly.`,
    replaced.length > 0 && `${idsOf(replaced)} stopped without notice, and ${processCount(replaced.length)} joined.`,
    now,
  ]
    .filter(Boolean)
    .join(' ');
  return [
    ...losses,
    { key: 'left', label: 'Left', tone: count > 0 ? 'muted' : 'warn', text, time: calm.at(-1)?.lastSeen },
  ];
}
