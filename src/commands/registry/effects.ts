// Where an operator's action took effect in this process, and where it did not.

import { toJson } from '../../engine/json.js';
import { commandFields } from '../../settings/command-settings.js';
import { nearest } from '../../settings/names.js';
import { type Action, displaces, locate, type Override, startsWith, type Target } from '../../settings/overrides.js';
import { covers, type Named, nameOf } from '../../settings/targets.js';
import type { Catalog } from '../catalog.js';
import { groupBy } from '../stats/snapshot.js';
import { NO_BREAKER, whyIdleInCommand, whyIdleInPool, whyIdleInWatched } from './idle-settings.js';
import type { OverrideSource } from './override-source.js';
import type { Miss } from './registry-types.js';

export interface Effect {
  /** On how many commands or pools at least a part of it acts. */
  readonly reached: number;
  readonly missed: readonly Miss[];
  /** If nothing has the target's name, the closest one. */
  readonly nearest?: string | undefined;
}

export const MAX_NAMES = 10;
/** Each process publishes them. */
const MAX_MISSES = 20;

/** What an action did to one command or pool, for one setting. Without a reason, it acts. */
interface Verdict {
  readonly name: string;
  readonly setting?: string | undefined;
  readonly why: string | false | undefined;
}

const width = (target: Target): number => ['commands', 'pools', 'groups', 'defaults'].indexOf(locate(target)[0]);
const turnsOn = ({ value }: Override): boolean => toJson(value) === '{}';

/** Whether a stronger override leaves nothing of a weaker one. To turn a policy on contradicts none of its options. */
function contradicts(stronger: Override, weaker: Override): boolean {
  if (!displaces(stronger, { ...weaker, target: stronger.target })) return false;
  if (turnsOn(stronger) || turnsOn(weaker)) return stronger.value === false || weaker.value === false;
  return stronger.setting !== weaker.setting || toJson(stronger.value) !== toJson(weaker.value);
}

/** Judges one action, once its overrides are in place. */
export class Assessment {
  readonly #catalog: Catalog;
  readonly #source: OverrideSource;
  /** Those in force from every source, weakest first. */
  readonly #overrides: readonly Override[];

  constructor(catalog: Catalog, source: OverrideSource, all: readonly OverrideSource[]) {
    const place = ({ name }: OverrideSource): number =>
      catalog.sources.all.findIndex((each) => each.override && each.name === name);
    this.#catalog = catalog;
    this.#source = source;
    this.#overrides = all
      .toSorted((a, b) => place(a) - place(b))
      .flatMap(({ inForce }) => inForce)
      .sort((a, b) => width(b.target) - width(a.target));
  }

  /** `added` are the overrides that the action made. */
  of(action: Action, added: readonly Override[]): Effect {
    const { target } = action;
    if (action.action === 'set' && added.length === 0)
      return {
        reached: 0,
        missed: [{ why: 'it has ended or been replaced already', names: [nameOf(target)], count: 1 }],
      };
    const verdicts =
      action.action === 'set'
        ? added.flatMap((override) => this.#set(override))
        : this.#commands(target).map((command) =>
            action.action === 'undo' ? this.#undo(command, action.setting) : this.#reset(command),
          );
    const reasons = groupBy(verdicts, ({ setting, why }) => (why ? JSON.stringify([setting, why]) : undefined));
    const missed = [...reasons.values()].slice(0, MAX_MISSES).map((same): Miss => {
      const [{ setting, why }] = same as [Verdict];
      const names = [...new Set(same.map(({ name }) => name))];
      return { ...(setting && { setting }), why: String(why), names: names.slice(0, MAX_NAMES), count: names.length };
    });
    const [scope, name = ''] = locate(target);
    const guess = verdicts.length === 0 && scope !== 'defaults' && nearest(name, [...this.#catalog.namesIn(scope)]);
    const reached = new Set(verdicts.filter(({ why }) => !why).map(({ name }) => name)).size;
    return { reached, missed, ...(guess && { nearest: guess }) };
  }

  #commands(target: Target): Named[] {
    const { stacks, watched } = this.#catalog;
    return [
      ...Array.from(stacks.values(), ({ identity }) => identity),
      ...Array.from(watched.values(), ({ monitor: { name, group } }) => ({ name, group })),
    ].filter((command) => covers(target, command));
  }

  #set(override: Override): Verdict[] {
    const { target } = override;
    const [head = ''] = override.setting.split('.');
    const refusal = this.#source.whyRefused(override);
    const refused = refusal && `it was refused (${refusal})`;
    if (target.pool !== undefined || head === 'pool') return this.#setInPools(override, refused);
    const { stacks, watched } = this.#catalog;
    return this.#commands(target).map((command) => {
      const stack = stacks.get(command.name);
      const why =
        refused ||
        this.#whyIgnored(command, override) ||
        this.#whyOutranked(override, (other) => other.target.pool === undefined && covers(other.target, command)) ||
        (stack ? whyIdleInCommand(stack, override) : whyIdleInWatched(watched.get(command.name), override));
      return { name: command.name, setting: head, why };
    });
  }

  /** For every pool, a setting is written as in `pool.maxQueue`. */
  #setInPools(override: Override, refused: string | undefined): Verdict[] {
    const { stacks, pools, hub } = this.#catalog;
    const members = groupBy(stacks.values(), ({ pool }) => pool.name);
    const setting = override.setting.replace(/^pool\./, '');
    return [...pools.values()]
      .filter(({ name }) => (override.target.pool ?? name) === name)
      .map((pool) => {
        const concerns = ({ target }: Override): boolean => target.pool === pool.name || width(target) === 3;
        const own = { ...override, setting };
        const why =
          refused ||
          this.#whyOutranked(override, concerns, (other) => (other.target.pool === undefined ? override : own)) ||
          whyIdleInPool(pool, members.get(pool.name) ?? [], hub, own);
        return { name: nameOf({ pool: pool.name }), setting, why };
      });
  }

  #whyIgnored({ name }: Named, { target, setting }: Override): string | undefined {
    const watched = this.#catalog.watched.get(name);
    if (watched) return watched.whyIgnored(locate(target)[0], setting);
    return Object.hasOwn(commandFields, setting.split('.')[0] ?? '')
      ? undefined
      : 'only a watched policy has that setting';
  }

  #whyOutranked(
    override: Override,
    concerns: (other: Override) => boolean,
    spelledFor = (_other: Override): Override => override,
  ): string | undefined {
    const stronger = this.#overrides.slice(this.#overrides.indexOf(override) + 1).filter(concerns);
    const last = stronger.findLast((other) => displaces(other, { ...spelledFor(other), target: other.target }));
    return last && contradicts(last, spelledFor(last)) ? this.#said(last) : undefined;
  }

  #undo(command: Named, setting: string | undefined): Verdict {
    const path = setting?.split('.');
    const left =
      path &&
      this.#overrides.findLast(
        (other) =>
          covers(other.target, command) &&
          startsWith(other.setting.split('.'), path) &&
          !this.#whyIgnored(command, other),
      );
    return { name: command.name, setting, why: left && this.#said(left) };
  }

  #reset({ name }: Named): Verdict {
    const { stacks, watched } = this.#catalog;
    const [stack, policy] = [stacks.get(name), watched.get(name)];
    const state = (stack ?? policy)?.state ?? 'none';
    const guarded = stack ? !!stack.breaker || stack.identity.half === 'call' : !!policy?.breakers.length;
    return { name, why: state === 'forced-open' ? 'it stays forced open' : !guarded && NO_BREAKER };
  }

  /** Without the command's name, so that commands with the same reason are counted together. */
  #said(override: Override): string {
    const { target, setting, value } = override;
    const own = target.command !== undefined || target.pool !== undefined;
    const from = this.#source.inForce.includes(override as never) ? '' : ' from another source';
    const which = own ? `its own override${from}` : `the override of ${nameOf(target)}${from}`;
    return `${which} sets ${setting} to ${typeof value === 'string' ? value : toJson(value)}`;
  }
}
