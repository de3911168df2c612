import type { CommandDetails } from '../../../commands/registry/report.js';
import type { StateChange } from '../../../commands/stats/monitor.js';
import { type CommandSnapshot, type CommandState, STATES } from '../../../commands/stats/snapshot.js';
import { toJson } from '../../../engine/json.js';
import type { FleetSnapshot } from '../../../integrations/redis/stats/merge.js';
import { plainSettings } from '../../../integrations/redis/stats/plain-settings.js';
import type { CommandFleet, CommandProcess, Variant } from '../fleet-view.js';
import { rounded } from '../history.js';
import { type Diagnosis, diagnose } from './ailments.js';
import { commonestFirst, differencesOf } from './differences.js';
import { MAX_ROWS } from './rows.js';
import { namesOf } from './words.js';

const MAX_VARIANTS = 5;
const MAX_DIFFERENCES = 10;
const MAX_CHANGES = 20;

/** A command in one process. */
interface Part {
  readonly id: string;
  readonly own: CommandSnapshot;
  readonly diagnosis: Diagnosis | undefined;
  readonly details: CommandDetails | undefined;
  /** The same for the same settings. Unset until it has published them. */
  readonly digest: string | undefined;
}

function partsOf({ processes, commands, roll }: FleetSnapshot, name: string): Part[] {
  return Object.entries(processes).flatMap(([id, snapshot]) => {
    const [own, member] = [snapshot.commands[name], roll.members[id]];
    if (!own) return [];
    const alert = snapshot.alerts.find(({ command }) => command === name);
    const details = member?.details.find(([command]) => command === name)?.[1];
    const digests = member?.profile?.digests ?? {};
    const digest =
      details && (Object.hasOwn(digests, name) ? digests[name] : toJson([...plainSettings(details.settings)]));
    return [{ id, own, details, digest, diagnosis: diagnose(own, commands[name] ?? own, alert) }];
  });
}

/** The fleet's state is the worst of any process, and these are the changes of that. */
function worstChanges(parts: readonly Part[]): StateChange[] {
  const all = parts.flatMap(({ id, details }) => details?.changes.map((change) => ({ id, change })) ?? []);
  const members = new Map<CommandState, Set<string>>(STATES.map((state) => [state, new Set()]));
  const changes: StateChange[] = [];
  for (const { id, change } of all.sort((a, b) => a.change.time - b.change.time)) {
    for (const ids of members.values()) ids.delete(id);
    members.get(change.state)?.add(id);
    const state = STATES.find((each) => members.get(each)?.size) ?? change.state;
    if (state === (changes.at(-1)?.state ?? 'closed')) continue;
    changes.push(state === change.state ? change : { time: change.time, state });
  }
  return changes.slice(-MAX_CHANGES);
}

function rowOf({ id, own, diagnosis, details }: Part, differs: boolean): CommandProcess {
  const { state, ratePerSecond, errorRate, histogram, latency, troubleSince, heldBack } = own;
  // Release 0.1 keeps only the error that opened a circuit.
  const opened = state === 'open' || state === 'half-open';
  const opening = opened ? details?.changes.findLast((change) => change.state === 'open') : undefined;
  return {
    id,
    state,
    ratePerSecond: rounded(ratePerSecond),
    errorRate: rounded(errorRate),
    p99Ms: histogram.count > 0 ? rounded(latency.p99Ms) : undefined,
    ailment: diagnosis && { ...diagnosis, error: diagnosis.error ?? opening?.fault },
    since: diagnosis && (troubleSince ?? opening?.time),
    heldBack: heldBack?.[0],
    differs,
  };
}

/** A command over all processes. Its `details` have the most common settings, and belong to no one process. */
export function commandFleetOf(
  snapshot: FleetSnapshot,
  name: string,
): { readonly fleet: CommandFleet; readonly details: CommandDetails | undefined } {
  const parts = partsOf(snapshot, name);
  const [usual = [], ...groups] = commonestFirst(parts, ({ digest }) => digest);
  const details = usual[0]?.details;
  const variants: Variant[] = [];
  const differing = new Set<Part>();
  for (const group of groups) {
    const differences = differencesOf(group[0]?.details?.settings ?? [], details?.settings ?? []);
    if (differences.length === 0) {
      usual.push(...group);
      continue;
    }
    for (const part of group) differing.add(part);
    variants.push({
      processes: namesOf(group.map(({ id }) => id)),
      differences: differences.slice(0, MAX_DIFFERENCES),
      moreDifferences: Math.max(0, differences.length - MAX_DIFFERENCES),
    });
  }
  const rankOf = (part: Part): number =>
    part.diagnosis ? 2 + Math.floor(part.diagnosis.severity) : Number(differing.has(part) || !!part.own.heldBack);
  const chaosAllowed = parts.some((part) => part.details?.chaosAllowed);
  return {
    details: details && { ...details, changes: worstChanges(parts), chaosAllowed },
    fleet: {
      count: parts.length,
      ill: parts.filter(({ diagnosis }) => diagnosis).length,
      processes: parts
        .toSorted((a, b) => rankOf(b) - rankOf(a))
        .slice(0, MAX_ROWS)
        .map((part) => rowOf(part, differing.has(part))),
      usual: namesOf(usual.map(({ id }) => id)),
      variants: variants.slice(0, MAX_VARIANTS),
      moreVariants: Math.max(0, variants.length - MAX_VARIANTS),
    },
  };
}
