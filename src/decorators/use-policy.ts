import { asPolicy } from '../core/base-policy.js';
import { callback, check } from '../core/options.js';
import type { AnyPolicy, CallOptions, Context } from '../core/types.js';
import { callWithin, isGenerator } from './current-call.js';
import { type MethodDecorator, methodDecorator } from './method.js';

/**
 * Runs a method under a plain policy. `toOptions` maps its arguments to the call's options, as for `protect`.
 * @example
 * class Users {
 *   \@UsePolicy(retry()) async getById(id: number) {}
 * }
 */
export function UsePolicy(
  policy: AnyPolicy,
  toOptions?: (...args: never[]) => CallOptions | undefined,
): MethodDecorator {
  const inner = asPolicy('@UsePolicy', 'the first argument', policy);
  if (toOptions !== undefined) check('@UsePolicy', 'the second argument', toOptions, callback);
  return methodDecorator('@UsePolicy', (method) => {
    function start(this: unknown, how: 'execute' | 'stream', args: never[]): unknown {
      return inner[how]((context: Context) => callWithin(context, method, this, args), toOptions?.apply(this, args));
    }
    return {
      wrapper: isGenerator(method)
        ? function (this: unknown, ...args) {
            return start.call(this, 'stream', args);
          }
        : async function (this: unknown, ...args) {
            return start.call(this, 'execute', args);
          },
    };
  });
}
