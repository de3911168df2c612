import type { PolicyEvent, RequestLabel } from '../engine/events.js';
import { disposable, notify } from '../engine/listeners.js';
import type { Unsubscribe } from '../engine/types.js';
import type { Action } from '../settings/overrides.js';
import type { Unmatched } from '../settings/sources.js';
import type { Alert } from './alerts/alert.js';
import type { CallRecord } from './request.js';

/** A call has ended. */
export interface CallEvent extends CallRecord, RequestLabel {
  readonly type: 'call';
  readonly group: string;
  readonly data: unknown;
  /** What went wrong, even if a fallback or a stale value then answered. Unset for a returned value that is a fault. */
  readonly error?: unknown;
}

/** The body of a response stalled or broke, after its call had ended well. */
export interface BodyErrorEvent extends RequestLabel {
  readonly type: 'bodyError';
  readonly command: string;
  readonly group: string;
  readonly error: unknown;
}

/** A source's document was applied. */
export interface ConfigEvent {
  readonly type: 'config';
  readonly source: string;
  readonly unmatched: readonly Unmatched[];
}

/** A document that nobody was waiting for, such as a reloaded file, was refused. The last good settings stay. */
export interface ConfigErrorEvent {
  readonly type: 'configError';
  readonly source: string;
  readonly error: Error;
}

/** An operator acted. */
export type ActionEvent = Action & {
  readonly type: 'action';
  readonly source: string;
  /** Who acted, if that is known. */
  readonly by?: string;
  /** When what was set ends by itself, in milliseconds since 1970. */
  readonly expiresAt?: number;
  /** Set on the `undo` of an override whose time was up. */
  readonly ended?: true;
};

/** An alert began to fire, or was resolved. */
export interface AlertEvent extends Alert {
  readonly type: 'alert';
  readonly status: 'firing' | 'resolved';
}

/** An alert could not be delivered to its webhook. */
export interface WebhookErrorEvent {
  readonly type: 'webhookError';
  readonly alert: string;
  readonly error: unknown;
}

/** The registry began to shut down. */
export interface ShutdownEvent {
  readonly type: 'shutdown';
}

/** An event of a command's policy, with the command. The events of a pool have `pool` instead. */
export type CommandPolicyEvent = PolicyEvent & {
  readonly command?: string;
  readonly group?: string;
  readonly pool?: string;
};

/** Any event that `registry.on` reports. Its `type` says which one it is. */
export type RegistryEvent =
  | CallEvent
  | BodyErrorEvent
  | CommandPolicyEvent
  | ConfigEvent
  | ConfigErrorEvent
  | ActionEvent
  | AlertEvent
  | WebhookErrorEvent
  | ShutdownEvent;

/** Whether hearing a type takes listening to each call. */
const PER_CALL: Readonly<Record<RegistryEvent['type'], boolean>> = {
  bodyError: false,
  config: false,
  configError: false,
  action: false,
  alert: false,
  webhookError: false,
  shutdown: false,
  break: false,
  halfOpen: false,
  reset: false,
  hold: false,
  release: false,
  call: true,
  retry: true,
  giveUp: true,
  reject: true,
  timeout: true,
  queue: true,
  reclaim: true,
  hit: true,
  miss: true,
  stale: true,
  refreshError: true,
  storeError: true,
  fallback: true,
  fallbackError: true,
  hedge: true,
  overflow: true,
  inject: true,
};
export const EVENT_TYPES: readonly string[] = Object.keys(PER_CALL);

interface Subscription {
  readonly type: RegistryEvent['type'] | undefined;
  readonly listener: (event: never) => unknown;
}

export class RegistryEvents {
  /** Whether someone listens to what happens on every call. Until then calls build no events. */
  busy = false;
  #subscriptions: readonly Subscription[] = [];
  readonly #onBusyChange: () => void;

  constructor(onBusyChange: () => void) {
    this.#onBusyChange = onBusyChange;
  }

  on(subscription: Subscription): Unsubscribe {
    this.#replace([...this.#subscriptions, subscription]);
    return disposable(() => this.#replace(this.#subscriptions.filter((other) => other !== subscription)));
  }

  wants(type: RegistryEvent['type']): boolean {
    return this.#subscriptions.some((each) => (each.type ?? type) === type);
  }

  emit(event: RegistryEvent): void {
    for (const { type = event.type, listener } of this.#subscriptions) {
      if (type === event.type) notify(listener, event as never, 'registry');
    }
  }

  #replace(subscriptions: readonly Subscription[]): void {
    const wasBusy = this.busy;
    this.#subscriptions = subscriptions;
    this.busy = subscriptions.some(({ type }) => !type || PER_CALL[type]);
    if (this.busy !== wasBusy) this.#onBusyChange();
  }
}
