import type { BasePolicy } from '../../engine/base-policy.js';
import type { Traits } from '../../engine/description.js';
import { type Member, traitsOf } from '../../engine/single-policy.js';
import type { CircuitBreaker } from '../../policies/breaker/breaker.js';
import type { Finding } from '../../policies/explain/findings.js';
import { Gate } from '../../policies/gate.js';
import { gateFor } from '../../settings/command-settings.js';
import type { ConfigError } from '../../settings/config-error.js';
import type { SettingEntry } from '../../settings/resolve.js';
import type { Scope, Sources } from '../../settings/sources.js';
import { behind } from '../../settings/watched/seats.js';
import type { Hub } from '../hub.js';
import { Parts } from '../parts.js';
import { addGauges, type Gauges } from '../stats/activity.js';
import { Monitor } from '../stats/monitor.js';
import { type CommandSnapshot, type CommandState, STATES } from '../stats/snapshot.js';
import { reasonsOf } from './held-back.js';
import { type Change, LiveSettings, type Watch } from './live-settings.js';

/** A plain policy with a command's statistics and live settings. */
export class Watched {
  readonly monitor: Monitor;
  readonly policy: BasePolicy;
  readonly groupSettings: boolean;
  /** Whether or not they are turned off. */
  readonly #members: readonly Member[];
  readonly #settings: LiveSettings;
  readonly #parts: Parts;
  readonly #stopHearing: (() => void)[];
  #force: 'open' | 'closed' | 'none' = 'none';

  constructor(hub: Hub, policy: BasePolicy, watch: Watch, sources: Sources) {
    const { name, group } = watch;
    this.monitor = new Monitor(hub, name, group);
    this.policy = policy;
    this.groupSettings = watch.groupSettings;
    this.#members = policy.members.map(behind);
    this.#settings = new LiveSettings(hub, watch, this.#members);
    this.#parts = new Parts({ name, clock: hub.clock }, this.monitor.hear);
    // A stray entry in a file must not stop a policy from being watched, so a conflict is only reported.
    const change = this.#settings.prepare(sources);
    this.#stopHearing = [...new Set(this.#members)].map((member) => member.on(this.monitor.hear));
    change?.apply();
    this.#surround();
  }

  get breakers(): CircuitBreaker[] {
    return this.#having('judges') as CircuitBreaker[];
  }

  get state(): CommandState {
    if (this.#force !== 'none') return `forced-${this.#force}`;
    const active = this.policy.members;
    const states: CommandState[] = this.breakers.filter((each) => active.includes(each)).map(({ state }) => state);
    return STATES.find((state) => states.includes(state)) ?? 'none';
  }

  /** Every setting that it takes. */
  get entries(): SettingEntry[] {
    return this.#settings.entries;
  }

  /** Settings that do not have the effect they seem to have. */
  get findings(): Finding[] {
    const finding = (code: string, cure: string) => (error: ConfigError) => ({
      code,
      problem: `${error.message}.`,
      cure,
    });
    return [
      ...this.#settings.conflicts.map(
        finding('settings-refused', 'Mend the configuration. Until then that policy is as the code gives it.'),
      ),
      ...this.#settings.ignored.map(finding('settings-ignored', 'Remove the setting, or change the policy in code.')),
    ];
  }

  entryOf(path: string): SettingEntry | undefined {
    return this.#settings.entryOf(path);
  }

  /** Why an override of this scope does nothing here, if so. */
  whyIgnored(scope: Scope | 'defaults', path: string): string | undefined {
    return this.#settings.whyIgnored(scope, path);
  }

  /** Works out what the sources would change, if anything. */
  prepare(sources: Sources): Change | undefined {
    const change = this.#settings.prepare(sources);
    const apply = (): void => {
      change?.apply();
      this.#surround();
    };
    return change && { conflict: change.conflict, apply };
  }

  snapshot(): CommandSnapshot {
    // A call inside several limits holds a slot in each, so only the innermost says how many run.
    const limits = this.#having('holdsSlots') as (Member & Gauges)[];
    const gauges = { ...addGauges(limits.slice(-1)), queued: addGauges(limits).queued };
    return this.monitor.snapshot(this.state, gauges, reasonsOf(this.policy.members));
  }

  /** Leaves the policy as its code gives it. */
  stop(): void {
    for (const stop of this.#stopHearing) stop();
    this.policy.surround(undefined);
    this.#settings.stop();
    this.#rewireShedders();
  }

  #surround(): void {
    const { monitor } = this;
    const { whole, standIns } = this.#settings;
    const gate = this.#parts.fit('gate', Gate, gateFor(whole), true);
    this.policy.surround((given) => {
      const members = given.map((member) => standIns.get(member) ?? member);
      // As in a command, fallbacks and caches still answer for the calls that it turns away.
      if (gate) members.splice(members.findLastIndex((member) => traitsOf(member).answers) + 1, 0, gate);
      const firstOther = members.findIndex((member) => traitsOf(member).answers !== 'faults');
      const split = firstOther < 0 ? members.length : firstOther;
      return [monitor.recorder, ...members.slice(0, split), monitor.verdict, ...members.slice(split)];
    });
    this.#rewireShedders();
    monitor.meter.resize(whole.statsWindowMs);
    if (whole.force === this.#force) return;
    this.#force = whole.force;
    monitor.changed(this.state, 'force');
  }

  /** It may stand in the route of every command. */
  #rewireShedders(): void {
    const { hub } = this.monitor;
    const own = new Set(this.#members);
    if ([...hub.shedders].some((members) => members().some((member) => own.has(behind(member))))) hub.rewire();
  }

  #having(trait: keyof Traits): Member[] {
    return this.#members.filter((member) => traitsOf(member)[trait]);
  }
}
