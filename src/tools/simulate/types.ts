import type { LayerSettings } from '../../settings/command-settings.js';
import type { PoolSettings } from '../../settings/pool-settings.js';
import type { Configuration } from '../../settings/types.js';

/** A fixed time, or a log-normal one with this median and p99. */
export type Latency = number | { readonly median: number; readonly p99: number };

/** The model of the dependency that a simulation calls. */
export interface Dependency {
  /** Requests served at once; the rest queue, first in first out. Default: no limit. */
  readonly capacity?: number | undefined;
  readonly latencyMs: Latency;
  /** The share of requests that end in an error, after their usual time. Default: 0. */
  readonly failureRate?: number | undefined;
  /** Beyond this many waiting requests it answers 503 at once. Default: no limit. */
  readonly maxQueue?: number | undefined;
  /** Whether it skips waiting requests whose clients have given up. Default: false, as in most servers. */
  readonly skipsAbandoned?: boolean | undefined;
}

/** Changes the dependency or the traffic for a time. Where incidents overlap, the later in the list wins. */
export interface Incident extends Partial<Dependency> {
  readonly fromMs: number;
  readonly toMs: number;
  readonly ratePerSecond?: number | undefined;
}

/** Stands between the traffic and the dependency, and calls the next in the chain once for each request. */
export interface Service {
  readonly name: string;
  /** Each has a registry of its own. A request goes to one at random. Default: 1. */
  readonly processes?: number | undefined;
  /** Its own work, before it calls the next. Default: 0. */
  readonly latencyMs?: Latency | undefined;
  /** Requests that each process serves at once, those that wait for the next in the chain too. Default: no limit. */
  readonly capacity?: number | undefined;
  /** Beyond this many waiting requests a process answers 503 at once. Default: no limit. */
  readonly maxQueue?: number | undefined;
}

/** What a service and its callers know of each other. Each stands for the feature of the same name. */
export interface Hop {
  /** Whether it answers a fault as `sendError` does, which tells of spent retries, or with a bare 500. Default: true. */
  readonly sendError?: boolean | undefined;
  /** Whether its callers send their time and priority, and its calls inherit them. Default: false. */
  readonly propagate?: boolean | undefined;
  /** Whether its calls are given the request's signal, and so end when the caller leaves. Default: false. */
  readonly clientSignal?: boolean | undefined;
  /** The deadline that its guard gives a request. Default: none. */
  readonly timeoutMs?: number | undefined;
}

/** The command through which a client or a service calls. */
export interface CallSettings extends LayerSettings {
  /** `name` picks an entry of the configuration's pools. Default: the group. */
  readonly pool?: (PoolSettings & { readonly name?: string | undefined }) | undefined;
  /** A command of the scenario's `config`. The settings beside it are laid over that one's. */
  readonly command?: string | undefined;
  /** What that command's code says, which no file does. */
  readonly group?: string | undefined;
  readonly idempotent?: boolean | undefined;
}

/** The settings of one service in a simulated chain. */
export interface ServiceSettings extends CallSettings {
  /** The hop to this service, laid over the variant's `hops`. */
  readonly hop?: Hop | undefined;
}

/** Its own settings are those of the traffic's clients. */
export interface Variant extends CallSettings {
  /** For the hop to each service. */
  readonly hops?: Hop | undefined;
  /** By name. A service that is left out has the defaults. */
  readonly services?: Readonly<Record<string, ServiceSettings>> | undefined;
}

/** What to simulate: the traffic, the dependency, the incidents and the settings to compare. */
export interface Scenario {
  readonly $schema?: string | undefined;
  readonly version?: 1 | undefined;
  /** The title of its report. Default: for the program, the name of its file. */
  readonly name?: string | undefined;
  /** Default: 1. */
  readonly seed?: number | undefined;
  readonly durationMs: number;
  readonly traffic: {
    /** Poisson arrivals, over all clients. */
    readonly ratePerSecond: number;
    /** A later answer is of no use. The call is not cancelled then; `totalTimeoutMs` does that. */
    readonly deadlineMs: number;
    /** Processes, each with a registry of its own. Default: 1. */
    readonly clients?: number | undefined;
  };
  /** The clients call the first, each calls the next, and the last calls the dependency. Default: none. */
  readonly services?: readonly Service[] | undefined;
  readonly dependency: Dependency;
  readonly incidents?: readonly Incident[] | undefined;
  /** For variants that name a command. In a file, the path of a configuration file, from the scenario's folder. */
  readonly config?: Configuration | undefined;
  readonly variants: Readonly<Record<string, Variant>>;
}
