import type { StateChange } from '../../../commands/stats/monitor.js';
import { CIRCUIT_NEWS, type TimelineEntry, timelineOf } from '../../../commands/stats/timeline.js';
import type { CommandRow } from '../../dashboard/protocol.js';

const NEWS: Readonly<Record<string, string | undefined>> = CIRCUIT_NEWS;

/**
 * A command's part of the timeline, oldest first. When many circuits open at once the timeline names only a few, and
 * the command's own `changes` fill in what it lacks.
 */
export function historyOf(
  row: CommandRow,
  timeline: readonly TimelineEntry[] = [],
  changes: readonly StateChange[] = [],
): TimelineEntry[] {
  const entries = timelineOf(timeline, row);
  const isTold = (text: string, time: number): boolean =>
    // In a fleet, an entry stands for several processes, each with times of its own.
    entries.some((entry) => entry.text === text && (entry.processes || isWithin(entry, time)));
  const lacking = changes.flatMap(({ time, state, reason = state, fault }): TimelineEntry[] => {
    const text = NEWS[reason];
    if (!text || isTold(text, time)) return [];
    const tone = state === 'closed' ? 'good' : 'bad';
    return [{ time, kind: 'state', target: { command: row.name }, text, detail: fault, tone }];
  });
  return [...entries, ...lacking].sort((a, b) => a.time - b.time);
}

/** The two records of one change read the clock one after the other. */
const isWithin = ({ time: last, repeats }: TimelineEntry, time: number): boolean =>
  time > (repeats?.since ?? last) - 1_000 && time <= last;
