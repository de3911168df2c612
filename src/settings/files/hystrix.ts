import { check } from '../../engine/options.js';
import { count, finiteNonNegative, flag, integer, number, object, type Rule, text } from '../../engine/rules.js';
import { fold } from '../names.js';
import { nest } from '../overrides.js';
import type { Section } from '../section.js';
import type { Configuration } from '../types.js';
import { toConfiguration } from './file.js';
import { Entry, entryOf, leave, type Property, readValue, remark, scaled, unbracketed } from './java/entry.js';

/** What `fromHystrix` returns: the configuration, and the properties that it could not convert. */
export interface HystrixImport {
  readonly config: Configuration;
  /** Properties that have no counterpart, by their full names. */
  readonly unmapped: readonly string[];
}

/** The properties of one command or pool key. Reading one marks it as mapped. */
interface Properties {
  /** `range` is what a setting can take of it. Default: a whole number from 1. */
  number(name: string, range?: Rule): number | undefined;
  flag(name: string): boolean | undefined;
  /** Whether it is set to this word. Only then is it marked. */
  is(name: string, word: string): boolean;
  remark(name: string, words: string): void;
}

type Settings = [path: string, value: unknown][];

// Some properties act together, so a key that sets one of them takes the others from Hystrix's default key.

function timeoutSettings({ number, flag, remark }: Properties, defaults: Properties): Settings {
  const [ENABLED, MS] = ['execution.timeout.enabled', 'execution.isolation.thread.timeoutInMilliseconds'];
  const [enabled, ms] = [flag(ENABLED), number(MS)];
  if (enabled === undefined && ms === undefined) return [];
  if ((enabled ?? defaults.flag(ENABLED)) === false) {
    remark(MS, `It has no effect while ${ENABLED} is false.`);
    return [['timeoutMs', Infinity]];
  }
  return [['timeoutMs', defaults.flag(ENABLED) === false ? (ms ?? defaults.number(MS) ?? 1_000) : ms]];
}

function breakerSettings(own: Properties, defaults: Properties): Settings {
  const flag = (name: string): boolean | undefined =>
    own.flag(`circuitBreaker.${name}`) ?? defaults.flag(`circuitBreaker.${name}`);
  const offByDefault = defaults.flag('circuitBreaker.enabled') === false;
  const number = (name: string, range?: Rule): number | undefined =>
    own.number(name, range) ?? (offByDefault ? defaults.number(name, range) : undefined);
  const minimumCalls = number('circuitBreaker.requestVolumeThreshold', count(0));
  const options: Settings = [
    ['breaker.minimumCalls', minimumCalls === 0 ? 1 : minimumCalls],
    ['breaker.failureRate', scaled(number('circuitBreaker.errorThresholdPercentage', count(1, 100)), 0.01)],
    ['breaker.breakMs', number('circuitBreaker.sleepWindowInMilliseconds', count(0))],
    ['breaker.windowMs', number('metrics.rollingStats.timeInMilliseconds')],
  ];
  const [enabled, open, closed] = ['enabled', 'forceOpen', 'forceClosed'].map((name) =>
    own.flag(`circuitBreaker.${name}`),
  );
  const on = flag('enabled') !== false;
  if (!on)
    for (const name of ['requestVolumeThreshold', 'errorThresholdPercentage', 'sleepWindowInMilliseconds', 'forceOpen'])
      own.remark(`circuitBreaker.${name}`, 'It has no effect while circuitBreaker.enabled is false.');
  // Hystrix cannot force a breaker that is not enabled.
  const force = on && flag('forceOpen') ? 'open' : on && flag('forceClosed') ? 'closed' : 'none';
  const forced = (flag('forceOpen') ?? flag('forceClosed')) !== undefined && (enabled ?? open ?? closed) !== undefined;
  return [['breaker', enabled], ...(on ? options : []), ['force', forced ? force : undefined]];
}

/** Hystrix isolates a command by a pool or by a semaphore, never by both. Where the properties do not say, code may. */
function isolationSettings(own: Properties, defaults: Properties): Settings {
  const [STRATEGY, MAX] = ['execution.isolation.strategy', 'execution.isolation.semaphore.maxConcurrentRequests'];
  const max = own.number(MAX);
  if (own.is(STRATEGY, 'SEMAPHORE'))
    return [
      ['pooled', false],
      ['maxConcurrent', max ?? defaults.number(MAX) ?? 10],
    ];
  const undoes = defaults.is(STRATEGY, 'SEMAPHORE') || (max ?? defaults.number(MAX)) !== undefined;
  if (undoes && own.is(STRATEGY, 'THREAD')) {
    own.remark(MAX, 'It has no effect under the strategy THREAD.');
    return [
      ['pooled', true],
      ['maxConcurrent', Infinity],
    ];
  }
  if (!defaults.is(STRATEGY, 'SEMAPHORE'))
    own.remark(
      MAX,
      'It acted only if code chose a semaphore. If so add pooled: false, and if not remove maxConcurrent.',
    );
  return [['maxConcurrent', max]];
}

function commandSettings(own: Properties, defaults: Properties): Settings {
  const { number, flag } = own;
  return [
    ...timeoutSettings(own, defaults),
    ...breakerSettings(own, defaults),
    ...isolationSettings(own, defaults),
    ['fallbackEnabled', flag('fallback.enabled')],
    ['fallbackMaxConcurrent', number('fallback.isolation.semaphore.maxConcurrentRequests')],
    ['statsWindowMs', number('metrics.rollingStats.timeInMilliseconds')],
    ['requestCache', flag('requestCache.enabled')],
  ];
}

function poolSettings({ number: given, flag, remark }: Properties, defaults: Properties): Settings {
  const number = (name: string): number | undefined => given(name, integer);
  const inherited = (name: string): number | undefined => number(name) ?? defaults.number(name, integer);
  const diverges = flag('allowMaximumSizeToDivergeFromCoreSize');
  const sized = [number('coreSize'), number('maximumSize'), diverges].some((value) => value !== undefined);
  const queued = [number('maxQueueSize'), number('queueSizeRejectionThreshold')].some((value) => value !== undefined);
  const maximum =
    (diverges ?? defaults.flag('allowMaximumSizeToDivergeFromCoreSize')) ? (inherited('maximumSize') ?? 10) : 0;
  const size = sized ? Math.max(inherited('coreSize') ?? 10, maximum) : undefined;
  const queue = Math.max(0, Math.min(inherited('maxQueueSize') ?? -1, inherited('queueSizeRejectionThreshold') ?? 5));
  if (!maximum) remark('maximumSize', 'It has no effect without allowMaximumSizeToDivergeFromCoreSize.');
  if (queue < (number('maxQueueSize') ?? 0))
    remark('maxQueueSize', 'The queue is no longer than queueSizeRejectionThreshold, which defaults to 5.');
  if (queue < (number('queueSizeRejectionThreshold') ?? 0))
    remark('queueSizeRejectionThreshold', 'The queue is no longer than maxQueueSize, which defaults to none.');
  return [
    ['maxConcurrent', size],
    ['threads', size && Math.min(size, 1_024)],
    ['maxQueue', queued ? queue : undefined],
    ['keepAliveMs', scaled(given('keepAliveTimeMinutes', finiteNonNegative), 60_000)],
  ];
}

function flatten(properties: object, prefix = ''): Property[] {
  const entries = properties instanceof Map ? [...properties] : Object.entries(properties);
  return entries.flatMap(([name, value]) =>
    object.test(value) ? flatten(value, `${prefix}${name}.`) : [{ name: prefix + name, value, place: 'fromHystrix' }],
  );
}

/** A key may hold dots itself, so it is whatever comes before the first word of a property's name. */
const PROPERTY =
  /^(?:hystrix\.)?(command|threadpool)\.(.+?)\.((?:execution|fallback|circuitBreaker|metrics|requestCache)\..+|\w+)$/;
const RELAXED =
  /^hystrix\.(command|thread[-_]?pool)\.(.+?)\.((?:execution|fallback|circuit[-_]?breaker|metrics|request[-_]?cache)\..+|[\w-]+)$/i;
const anyNumber: Rule = { ...number({ finite: true }), expected: 'a number' };

/** Hystrix runs with any value, so one in a file that is of no use here is reported. One given in code is refused. */
function propertiesOf(entry: Entry, prefix: string, inFile: boolean): Properties {
  function get<T>(name: string, of: Rule, range = of): T | undefined {
    return entry.take(name, (property) => {
      try {
        const value = readValue<T>(of, property);
        if (!inFile) return value;
        if (property.name.replace(/[[\]]/g, '') !== prefix + name)
          remark(property, 'Hystrix has no relaxed names, so it may have ignored this spelling.');
        return readValue<T>(range, property);
      } catch (error) {
        if (!inFile) throw error;
        return leave(property, `It${(error as Error).message.split(property.name).at(-1)}.`);
      }
    });
  }
  return {
    number: (name, range = count(1)) => get(name, anyNumber, range),
    flag: (name) => get(name, flag),
    is: (name, word) => String(entry.find(name)?.value).trim().toUpperCase() === word && !!get(name, text),
    remark: (name, words) => remark(entry.find(name), words),
  };
}

/** What the properties set. It marks those that it carries. */
export function hystrixSettings(all: readonly Property[], inFile: boolean): Section {
  const kinds = { command: new Map<string, Entry>(), threadpool: new Map<string, Entry>() };
  for (const property of all) {
    const [, kind, key = '', name = ''] =
      PROPERTY.exec(property.name) ?? (inFile ? RELAXED.exec(property.name) : null) ?? [];
    if (!kind) continue;
    const keys = kinds[fold(kind) as keyof typeof kinds];
    (inFile ? entryOf(keys, unbracketed(key)) : entryOf(keys, key, String)).add(name, property);
  }
  const entries: [string[], unknown][] = [];
  for (const [kind, keys] of Object.entries(kinds)) {
    const isPool = kind === 'threadpool';
    const of = (key: string): Properties =>
      propertiesOf(keys.get(key) ?? new Entry(), `hystrix.${kind}.${key}.`, inFile);
    for (const key of keys.keys()) {
      const place =
        key === 'default' ? ['defaults', ...(isPool ? ['pool'] : [])] : [isPool ? 'pools' : 'commands', key];
      for (const [path, value] of (isPool ? poolSettings : commandSettings)(of(key), of('default'))) {
        if (value !== undefined) entries.push([[...place, ...path.split('.')], value]);
      }
    }
  }
  return nest(entries);
}

/**
 * Turns Hystrix's properties, flat or nested, into a configuration. It holds only what they set: apply
 * `hystrixDefaults` first to get Hystrix's own figures for the rest.
 * @throws {ConfigError} If a value is invalid.
 * @example
 * const { config, unmapped } = fromHystrix({ 'hystrix.threadpool.Users.coreSize': 20 });
 */
export function fromHystrix(properties: object): HystrixImport {
  check('fromHystrix', 'the properties', properties, object);
  const all = flatten(properties);
  return {
    config: toConfiguration(hystrixSettings(all, false), 'fromHystrix'),
    unmapped: all.filter(({ carried }) => !carried).map(({ name }) => name),
  };
}
