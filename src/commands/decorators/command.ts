import { check } from '../../engine/options.js';
import { callback, either, object, rule, text } from '../../engine/rules.js';
import { defer } from '../../engine/runtime/host.js';
import type { CallOptions } from '../../engine/types.js';
import { newSection, type Section } from '../../settings/section.js';
import { readOptions } from '../blueprint.js';
import type { Classify } from '../classify/classify.js';
import type { CommandCommonOptions } from '../command-types.js';
import type { Definition } from '../definition.js';
import type { Registry } from '../registry/registry-types.js';
import { isAsync, isGenerator, type Method } from './current-call.js';
import { checkFallback, type Declaration, defaults, definitionsOf, type MethodFallback } from './definitions.js';
import { declareCommand, registryOf } from './home.js';
import { invalidators } from './invalidate.js';
import { classOf, type Decorated, type Holder, type MethodDecorator, methodDecorator, wrapperFor } from './method.js';
import { observeCall } from './observable.js';
import { Returns } from './returns.js';

/** As much of RxJS's `Observable` as tells it from other results. */
interface Subscribable {
  subscribe(...args: never[]): { unsubscribe(): void };
  pipe(...args: never[]): unknown;
}

/** The options of `@CommandDefaults`. */
export interface CommandDefaultsOptions extends CommandCommonOptions {
  /** A list is tried in turn. `currentCall().error` is the fault. */
  readonly fallback?: MethodFallback | readonly MethodFallback[] | undefined;
  readonly failWhen?: ((value: never) => boolean) | undefined;
  readonly classify?: Classify | readonly Classify[] | undefined;
}

/** The options of `@Command`. */
export interface CommandMethodOptions extends CommandDefaultsOptions {
  /** Default: `Class.method`. */
  readonly name?: string | undefined;
  /** Gets the method's `this` and arguments. All instances of one class share the answers. */
  readonly cacheKey?: ((...args: never[]) => string | number | undefined) | undefined;
  /** Maps the method's arguments to the call's options, such as its `signal` or `priority`. */
  readonly callOptions?: ((...args: never[]) => Omit<CallOptions, 'key'> | undefined) | undefined;
}

const step = either(text, callback);
const fallbackRule = either(
  step,
  rule('a list of such', (value) => Array.isArray(value) && value.length > 0 && value.every(step.test)),
);

const classRule = rule('a class', (value) => callback.test(value) && 'prototype' in Object(value));

function readDecoratorOptions(owner: string, options: CommandMethodOptions, forbidden: readonly string[]): Section {
  check(owner, 'options', options, object);
  const { fallback, callOptions, ...rest } = options;
  const stray = forbidden.find((name) => name in options);
  if (stray) throw new TypeError(`${owner}: ${stray} cannot be set here`);
  if (fallback !== undefined) check(owner, 'fallback', fallback, fallbackRule);
  if (callOptions !== undefined) check(owner, 'callOptions', callOptions, callback);
  return newSection(readOptions(owner, rest), fallback ? { fallback } : {});
}

/** Commands whose methods are decorated, and whose class may yet be. */
const undefinedCommands = new WeakMap<object, (() => unknown)[]>();

/**
 * Makes a method a command, named `Class.method` in the group `Class`. An async generator becomes a stream, and a
 * method that returns an Observable gives one that makes a call for each subscriber.
 * @throws {TypeError} If an option or the name of a fallback is wrong: at the latest when the first instance is made.
 * @example
 * class Users {
 *   \@Command({ fallback: 'guest', timeoutMs: 500 }) async getById(id: number) {}
 *   guest(id: number) {}
 * }
 */
export function Command(options?: CommandMethodOptions): MethodDecorator<Subscribable>;
export function Command(options: CommandMethodOptions = {}, stray?: unknown): MethodDecorator<Subscribable> {
  if (stray !== undefined) throw new TypeError('@Command needs its parentheses: write @Command()');
  const own = readDecoratorOptions('@Command', options, ['run', 'stream']);
  return methodDecorator('@Command', (method, methodName) => decorate(method, methodName, own, options.callOptions));
}

function decorate(
  method: Method,
  methodName: string,
  own: Section,
  callOptions: CommandMethodOptions['callOptions'],
): Decorated {
  if ([own.fallback].flat().includes(methodName))
    throw new TypeError(`@Command: ${methodName} cannot be its own fallback`);
  let holder: Holder;
  const declaration = (): Declaration => ({ holder, method, methodName, own });
  const plain = definitionsOf(declaration, isGenerator(method));
  // Only one answer can be cached or judged.
  const observed = own.cacheKey || own.failWhen ? plain : definitionsOf(declaration, true);
  const returns = new Returns({
    call({ self, args }, manner) {
      try {
        return plain(registryOf(self)).call([self, args, manner], callOptions?.apply(self, args));
      } catch (error) {
        return Promise.reject(error);
      }
    },
    observe(invocation, observer) {
      const { self, args } = invocation;
      return observeCall(observed(registryOf(self)), invocation, callOptions?.apply(self, args), observer);
    },
  });
  const defined = (registry?: Registry): Definition => (returns.observables ? observed : plain)(registry);
  const wrapper =
    isAsync(method) || isGenerator(method)
      ? wrapperFor(method, (self, args, streaming) => {
          holder ??= self as Holder;
          return plain(registryOf(self))[streaming ? 'stream' : 'call']([self, args], callOptions?.apply(self, args));
        })
      : function (this: unknown, ...args: never[]) {
          holder ??= this as Holder;
          return returns.start({ self: this, args });
        };
  invalidators.set(wrapper, (self, args) =>
    plain(registryOf(self)).invalidate([self, args], callOptions?.apply(self, args)),
  );
  return {
    wrapper,
    declaredIn(found, legacy) {
      holder = found;
      checkFallback(holder, methodName, own.fallback);
      returns.readType(holder, methodName);
      declareCommand(holder, defined);
      // A class is decorated after its methods, so its defaults may still be to come.
      if (!legacy && typeof holder !== 'function') defined();
      else awaitDefaults(classOf(holder), defined);
    },
  };
}

function awaitDefaults(Class: object, define: () => unknown): void {
  undefinedCommands.set(Class, [...(undefinedCommands.get(Class) ?? []), define]);
  defer(() => {
    try {
      define();
    } catch {
      // The first call tries again, and throws this to someone who can hear it.
    }
  });
}

/**
 * Gives options to every `@Command` of a class and its subclasses. A method's own options are merged over them one by
 * one.
 * @example
 * \@CommandDefaults({ timeoutMs: 500, breaker: { breakMs: 10_000 } })
 * class Users {}
 */
export function CommandDefaults(
  options: CommandDefaultsOptions,
): (Class: abstract new (...args: never[]) => unknown, context?: unknown) => void {
  const own = readDecoratorOptions('@CommandDefaults', options, ['name', 'run', 'stream', 'cacheKey', 'callOptions']);
  return (Class) => {
    check('@CommandDefaults', 'what it decorates', Class, classRule);
    defaults.set(Class, own);
    for (const define of undefinedCommands.get(Class) ?? []) define();
  };
}
