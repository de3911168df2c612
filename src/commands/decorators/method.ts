// One implementation for both decorator modes.

import { isGenerator, type Method } from './current-call.js';

type AsyncMethod<Other> = (...args: never[]) => PromiseLike<unknown> | AsyncIterable<unknown> | Other;

/**
 * A decorator for an async method, an async generator, or a method that returns `Other`. It works in standard mode or
 * with `experimentalDecorators`.
 */
export interface MethodDecorator<Other = never> {
  <M extends AsyncMethod<Other>>(method: M, context: Pick<ClassMethodDecoratorContext, 'kind' | 'name'>): M;
  <M extends AsyncMethod<Other>>(target: object, key: string | symbol, descriptor: TypedPropertyDescriptor<M>): void;
}

/** Where a decorated method is declared: a prototype, or for a static method the class. */
export type Holder = object;

export interface Decorated {
  /** Takes the method's place. */
  readonly wrapper: Method;
  /** Called when its class is known: at once in legacy mode, in standard mode when the first instance is made. */
  declaredIn?(holder: Holder, legacy: boolean): void;
}

interface Metadata {
  getOwnMetadataKeys?(target: object): unknown[];
  getOwnMetadata(key: unknown, target: object): unknown;
  defineMetadata(key: unknown, value: unknown, target: object): void;
}

/** NestJS keeps routes and guards on the function itself, and finds handlers by name. */
function disguise(wrapper: Method, method: Method): Method {
  const reflect = Reflect as unknown as Metadata;
  for (const key of reflect.getOwnMetadataKeys?.(method) ?? [])
    reflect.defineMetadata(key, reflect.getOwnMetadata(key, method), wrapper);
  const { [Symbol.toStringTag]: kind } = Object(method);
  return Object.defineProperties(wrapper, {
    name: { value: method.name },
    length: { value: method.length },
    [Symbol.toStringTag]: { value: kind },
  });
}

/** The function that each wrapper stands in for. */
const wrapped = new WeakMap<object, Method>();

/** A method's function, and those under it from each decorator of ours. */
export function layersOf(method: unknown): Method[] {
  return typeof method === 'function' ? [method as Method, ...layersOf(wrapped.get(method))] : [];
}

/** A standard decorator is not told its class, so it is looked for from the first object that has the method. */
function findHolder(self: object, key: PropertyKey, wrapper: Method): Holder {
  const holders: Holder[] = [];
  for (let each = self; each; each = Object.getPrototypeOf(each)) if (Object.hasOwn(each, key)) holders.push(each);
  const declaring = holders.find((each) =>
    layersOf(Object.getOwnPropertyDescriptor(each, key)?.value).includes(wrapper),
  );
  // Under someone else's wrapper it is the nearest class that has the method. A bound copy on the instance is not it.
  const isClassOrPrototype = (each: Holder): boolean => typeof each === 'function' || each !== self;
  return (
    declaring ?? holders.find(isClassOrPrototype) ?? (typeof self === 'function' ? self : Object.getPrototypeOf(self))
  );
}

/** A generator's wrapper gives its stream at once. Any other rejects and never throws, without an async function's cost. */
export function wrapperFor(
  method: Method,
  start: (self: unknown, args: never[], streaming: boolean) => unknown,
): Method {
  return isGenerator(method)
    ? function (this: unknown, ...args) {
        return start(this, args, true);
      }
    : function (this: unknown, ...args) {
        try {
          return start(this, args, false);
        } catch (error) {
          return Promise.reject(error);
        }
      };
}

export const classOf = (holder: Holder): { readonly name: string } =>
  typeof holder === 'function' ? holder : holder.constructor;

export function methodDecorator<Other = never>(
  owner: string,
  decorate: (method: Method, name: string) => Decorated,
): MethodDecorator<Other> {
  function decorator(first: unknown, second: unknown, descriptor?: PropertyDescriptor): unknown {
    const context = typeof second === 'object' ? (second as ClassMethodDecoratorContext) : undefined;
    const key = context ? context.name : (second as string | symbol | undefined);
    const method = context ? context.kind === 'method' && first : descriptor?.value;
    if (typeof method !== 'function' || key === undefined) {
      throw new TypeError(`${owner} can only decorate a method; ${String(key ?? 'this')} is not one`);
    }
    const { wrapper, declaredIn } = decorate(method, typeof key === 'symbol' ? String(key.description) : key);
    disguise(wrapper, method);
    wrapped.set(wrapper, method);
    if (!context) {
      declaredIn?.(first as Holder, true);
      // In place, since NestJS's applyDecorators drops what a decorator returns.
      return Object.assign(descriptor as PropertyDescriptor, { value: wrapper });
    }
    let found = false;
    context.addInitializer(function (this: unknown) {
      if (!found) declaredIn?.(findHolder(this as object, key, wrapper), false);
      found = true;
    });
    return wrapper;
  }
  return decorator as MethodDecorator<Other>;
}
