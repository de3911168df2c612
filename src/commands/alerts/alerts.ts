import { every } from '../../engine/runtime/ticker.js';
import { type AlertRule, alertFields } from '../../settings/alert-rules.js';
import type { Hub } from '../hub.js';
import type { Alert } from './alert.js';
import { breachesOf, diagnosisOf, type Statistics } from './conditions.js';
import { Webhooks } from './webhooks.js';
import { reasonOf } from './words.js';

const CHECK_EVERY_MS = 1_000;
const DEFAULT_FOR_MS = alertFields.forMs.default;

interface Episode {
  alert: Alert;
  rule: AlertRule;
  firing: boolean;
  readonly beganAt: number;
  lastHeldAt: number;
}

/** Checks the rules once a second, while there are any. No call ever waits for it. */
export class Alerts {
  readonly #hub: Hub;
  readonly #statistics: () => Statistics;
  readonly #episodes = new Map<string, Episode>();
  #rules: Readonly<Record<string, AlertRule>> = {};
  #ticker: { cancel(): void } | undefined;
  #webhooks: Webhooks | undefined;

  constructor(hub: Hub, statistics: () => Statistics) {
    this.#hub = hub;
    this.#statistics = statistics;
    hub.closers.add(() => {
      this.#stop();
      this.#webhooks?.close();
    });
  }

  get firing(): Alert[] {
    return [...this.#episodes.values()].filter(({ firing }) => firing).map(({ alert }) => alert);
  }

  follow(rules: Readonly<Record<string, AlertRule>>): void {
    this.#rules = rules;
    for (const [key, episode] of this.#episodes) {
      const rule = rules[episode.alert.alert];
      if (rule?.when === episode.alert.when) episode.rule = rule;
      else this.#end(key);
    }
    if (Object.keys(rules).length === 0 || this.#hub.closed) this.#stop();
    else this.#ticker ??= every(this.#hub.clock, CHECK_EVERY_MS, () => this.#check());
  }

  #stop(): void {
    this.#ticker?.cancel();
    this.#ticker = undefined;
  }

  #check(): void {
    const { clock } = this.#hub;
    const now = clock.now();
    const statistics = this.#statistics();
    for (const [name, rule] of Object.entries(this.#rules)) {
      for (const breach of breachesOf(rule, statistics)) {
        const key = JSON.stringify([name, breach.command, breach.group]);
        const known = this.#episodes.get(key);
        const alert = {
          alert: name,
          when: rule.when,
          above: rule.above,
          ...breach,
          ...diagnosisOf(breach, statistics),
          since: known?.alert.since ?? clock.wallTime(),
        };
        this.#episodes.set(key, { firing: false, beganAt: now, ...known, alert, rule, lastHeldAt: now });
      }
    }
    for (const [key, episode] of this.#episodes) {
      const { forMs = DEFAULT_FOR_MS } = episode.rule;
      if (episode.lastHeldAt < now) {
        if (!episode.firing || now - episode.lastHeldAt >= forMs) this.#end(key);
      } else if (!episode.firing && now - episode.beganAt >= forMs) {
        episode.firing = true;
        this.#announce(episode, 'firing');
      }
    }
  }

  #end(key: string): void {
    const episode = this.#episodes.get(key);
    this.#episodes.delete(key);
    if (episode?.firing) this.#announce(episode, 'resolved');
  }

  #announce({ alert, rule }: Episode, status: 'firing' | 'resolved'): void {
    const event = { type: 'alert', status, ...alert } as const;
    const { command, group = '' } = alert;
    this.#hub.timeline.add({
      kind: 'alert',
      target: command === undefined ? { group } : { command },
      ...(status === 'firing'
        ? { text: `Alert "${alert.alert}" fired`, detail: reasonOf(alert), tone: 'bad' }
        : { text: `Alert "${alert.alert}" resolved`, tone: 'good' }),
    });
    this.#hub.events.emit(event);
    if (!rule.webhook) return;
    this.#webhooks ??= new Webhooks(this.#hub);
    this.#webhooks.send(rule.webhook, event);
  }
}
