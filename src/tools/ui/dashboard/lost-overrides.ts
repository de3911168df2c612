// Whoever has read the stored settings puts them back if Redis loses them. When Redis, every process and the
// dashboard's server all restart, only an open page still knows what they were. So it is when a lone process restarts.

import type { Override } from '../../../settings/overrides.js';
import type { FleetNotice } from '../../dashboard/fleet-view.js';
import type { Overview } from '../../dashboard/protocol.js';
import { assignment, plural } from '../format.js';
import { remembered } from '../theme.js';
import { targetName } from './target-name.js';

const KEY = `seawall-stored:${location.pathname.replace(/\/$/, '')}`;
const MAX_NAMED = 10;

/** An overview, with what only the page knows. */
export interface Recalled extends Overview {
  readonly lost?: FleetNotice | undefined;
}

interface Stored {
  readonly revision: number;
  readonly overrides: readonly Override[];
}

interface Memory extends Stored {
  readonly lost?: (Stored & { readonly time: number; readonly dismissed?: boolean }) | undefined;
}

const placeOf = ({ target, setting }: Override): string => `${setting} on ${targetName(target)}`;
const told = ({ target, setting, value }: Override): string => `${assignment(setting, value)} on ${targetName(target)}`;

let memory: Memory = JSON.parse(remembered('sessionStorage', KEY) ?? '{ "revision": 0, "overrides": [] }');

function remember(next: Memory): void {
  memory = next;
  remembered('sessionStorage', KEY, JSON.stringify(memory));
}

export const dismissLost = (): void =>
  remember({ ...memory, lost: memory.lost && { ...memory.lost, dismissed: true } });

/** Takes note of what is stored now, and gives what has been lost. */
function recall({ time, revision, firstRevision, overrides: all, ownSource }: Overview): Memory['lost'] {
  const follows = (earlier: Stored): boolean => revision >= earlier.revision && firstRevision <= earlier.revision;
  const overrides = all.filter(({ source }) => source === ownSource);
  let { lost } = memory;
  const unended = memory.overrides.filter(({ expiresAt = Infinity }) => expiresAt > time);
  if (unended.length > 0 && !follows(memory)) lost = { time, revision: memory.revision, overrides: unended };
  else if (lost && follows(lost)) lost = undefined;
  if (revision === memory.revision && lost === memory.lost) return lost;
  remember({ revision, overrides, lost });
  return lost;
}

/** Adds a notice and an entry in the timeline, if overrides have gone that nobody undid. */
export function withLostOverrides(overview: Overview): Recalled {
  const { fleet, timeline = [] } = overview;
  const lost = overview.problem ? memory.lost : recall(overview);
  if (!lost) return overview;
  const inForce = new Set(overview.overrides.map(placeOf));
  const missing = lost.overrides.filter(
    (override) => !inForce.has(placeOf(override)) && (override.expiresAt ?? Infinity) > overview.time,
  );
  const listed = (overrides: readonly Override[]): string =>
    overrides.slice(0, MAX_NAMED).map(told).join('; ') + (overrides.length > MAX_NAMED ? '; and more' : '');
  const text = `${plural(lost.overrides.length, 'override was', 'overrides were')} lost`;
  const entry = { time: lost.time, kind: 'fleet', text, detail: listed(lost.overrides), tone: 'bad' } as const;
  const cause = fleet ? 'Redis lost its settings, and no process could put them back' : 'The process has restarted';
  const notice: FleetNotice = {
    key: 'lost',
    label: 'Lost',
    tone: 'bad',
    text: `${cause}. No longer in force: ${listed(missing)}.`,
    time: lost.time,
  };
  // Once all are set again, undoing one of them is no loss.
  if (missing.length === 0 && !lost.dismissed) dismissLost();
  return {
    ...overview,
    timeline: [...timeline, entry].sort((a, b) => a.time - b.time),
    fleet: fleet && { ...fleet, notices: fleet.notices.filter(({ key }) => key !== 'empty') },
    lost: missing.length > 0 && !lost.dismissed ? notice : undefined,
  };
}
