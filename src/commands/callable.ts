import { accept } from '../engine/call-options.js';
import { capture } from '../engine/capture.js';
import { check, combine } from '../engine/options.js';
import { finiteNonNegative, object } from '../engine/rules.js';
import { openStream } from '../engine/stream-call.js';
import type { CallOptions, Context } from '../engine/types.js';
import type { Command } from './command-types.js';
import type { Definition } from './definition.js';
import { findingsOf } from './registry/findings.js';

/** Its cache key comes from the command's `cacheKey`. */
const CALL_OPTIONS = ['signal', 'timeoutMs', 'priority', 'partition', 'cost', 'data'];

/** Each command is a function of its own, and finds the rest here. */
export interface Bound {
  readonly definition: Definition;
  readonly options: CallOptions | undefined;
}

const BOUND = Symbol.for('seawall.command');
type Bearer = { readonly [BOUND]: Bound };

/** What is behind a function, if it is a command. */
export const boundOf = (value: object): Bound | undefined => (value as Partial<Bearer>)[BOUND];

/** What `explain` reads. On a prototype, because own getters make a call through `with` twice as slow. */
const explainable = {
  __proto__: Function.prototype,
  get members() {
    return (this as unknown as Bearer)[BOUND].definition.members;
  },
  get findings() {
    return findingsOf((this as unknown as Bearer)[BOUND].definition.stack);
  },
};

export function bind(bound: Bound): Command<unknown[]> {
  const { definition, options } = bound;
  const { streams } = definition.behaviour;
  const once = async function* ({ signal }: Context, args: unknown[]): AsyncIterable<unknown> {
    yield await definition.call(args, combine(options, { signal }));
  };
  const stream = (...args: unknown[]): AsyncIterableIterator<unknown> =>
    streams
      ? definition.stream(args, options)
      : openStream({ route: undefined }, once, combine(options, { timeoutMs: undefined }), [args]);
  const { name } = definition.stack.identity;
  // The key gives the function its name.
  const call = { [name]: (...args: unknown[]) => (streams ? stream(...args) : definition.call(args, options)) }[name];
  return Object.assign(Object.setPrototypeOf(call, explainable), {
    [BOUND]: bound,
    stream,
    capture: (...args: unknown[]) =>
      capture((journal) => {
        if (streams) throw new TypeError(`capture: "${name}" is a stream, and has no one answer`);
        return definition.call(args, options, undefined, journal);
      }),
    invalidate: (...args: unknown[]) => definition.invalidate(args, options),
    with(more: CallOptions) {
      check('with', 'options', more, object);
      accept(more, 'with', CALL_OPTIONS);
      if (more.cost !== undefined) check('with', 'cost', more.cost, finiteNonNegative);
      const merged: Record<string, unknown> = { ...options };
      // Spreading would drop the signal of a context or a controller.
      for (const name of CALL_OPTIONS) if (name in more) merged[name] = more[name as keyof CallOptions];
      return bind({ definition, options: merged });
    },
  });
}
