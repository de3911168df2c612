// The words for processes that stand out from the others.

import type { Snapshot } from '../../../commands/stats/snapshot.js';
import type { Ailment, FleetNotice } from '../fleet-view.js';
import type { News } from './departure-news.js';
import type { Settled } from './lasting.js';
import { list } from './words.js';

/** Of several processes, one that has an error to tell speaks for all. */
function example(ill: ReadonlyMap<string, Ailment>): { command: string; text: string } | undefined {
  const all = [...ill];
  const [id, ailment] = all.find(([, { error }]) => error) ?? all[0] ?? [];
  if (!ailment) return undefined;
  const { command, what, error } = ailment;
  return { command, text: `${ill.size > 1 ? `In ${id}, ` : ''}${command}: ${what}${error ? ` (${error})` : ''}` };
}

export function illNotices(ill: ReadonlyMap<string, Ailment>): FleetNotice[] {
  const told = example(ill);
  if (!told) return [];
  const text = `${list([...ill.keys()])} ${ill.size > 1 ? 'are' : 'is'} ill while others are well. ${told.text}`;
  return [{ key: 'ill', label: 'Process', tone: 'bad', text, command: told.command }];
}

export function differNotices(differing: ReadonlyMap<string, readonly string[]>, inFlux: boolean): FleetNotice[] {
  const [command] = differing.keys();
  if (command === undefined) return [];
  const ids = [...new Set([...differing.values()].flat())];
  const text = `The settings of ${list([...differing.keys()])} differ in ${list(ids)}.`;
  // A deploy that changes a setting makes them differ until it is over.
  return [{ key: 'differ', label: 'Settings', tone: inFlux ? 'muted' : 'warn', text, command }];
}

/** A process also stops standing out when it leaves, or when the others fall ill too. That is no recovery. */
export function illNews({ began, ended }: Settled<Ailment>, ailments: ReadonlyMap<string, readonly Ailment[]>): News[] {
  const news: News[] = [];
  const well = ended.filter((id) => ailments.get(id)?.length === 0);
  if (began.size > 0)
    news.push({ text: `${list([...began.keys()])} fell ill`, detail: example(began)?.text, tone: 'bad' });
  if (well.length > 0) news.push({ text: `${list(well)} recovered`, tone: 'good' });
  return news;
}

export const differNews = ({ began, ended }: Settled<readonly string[]>, { commands }: Snapshot): News[] => [
  ...Array.from(began, ([command, ids]) => ({
    target: { command },
    text: 'Settings differ between processes',
    detail: list(ids),
  })),
  ...ended
    .filter((command) => commands[command])
    .map((command) => ({ target: { command }, text: 'Settings no longer differ' })),
];
