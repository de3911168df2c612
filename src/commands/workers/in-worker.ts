import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { check, checkOptions } from '../../engine/options.js';
import { rule, text } from '../../engine/rules.js';
import type { Context } from '../../engine/types.js';
import { IN_POOL } from '../blueprint.js';
import type { Pool } from '../pool.js';
import { PoolThreads } from './threads.js';

/** The options of `inWorker`. */
export interface InWorkerOptions {
  /** The function to call. Default: `'default'`. */
  readonly export?: string | undefined;
}

/** Cloning makes a plain `Uint8Array` of a `Buffer`, on which `toString('hex')` would quietly do something else. */
type Cloned<T> = T extends Buffer ? Uint8Array : T;

// A relative path would depend on the working directory.
const moduleRule = rule(
  "a URL or an absolute path, such as new URL('./work.js', import.meta.url)",
  (value) => value instanceof URL || (typeof value === 'string' && (isAbsolute(value) || value.startsWith('file:'))),
);

/**
 * Makes a command's `run` from a function that a module exports. It runs in the threads of the command's pool, gets
 * the command's arguments by structured cloning, and is stopped at a timeout even if it never yields.
 * Give the function's type as the type argument, to type the command.
 * @example
 * command({ name: 'render', run: inWorker<typeof render>(new URL('./render.js', import.meta.url)) });
 */
export function inWorker<Work extends (...args: never[]) => unknown = (...args: unknown[]) => unknown>(
  module: URL | string,
  options: InWorkerOptions = {},
): (context: Context, ...args: Parameters<Work>) => Promise<Cloned<Awaited<ReturnType<Work>>>> {
  check('inWorker', 'the module', module, moduleRule);
  checkOptions('inWorker', options, { export: text });
  const url = String(typeof module === 'string' && isAbsolute(module) ? pathToFileURL(module) : module);
  const exportName = options.export ?? 'default';

  const outsideCommand = async (): Promise<never> => {
    throw new TypeError(
      "inWorker: give its result to a command as `run` itself, so that it runs in that command's pool",
    );
  };
  return Object.assign(outsideCommand, {
    [IN_POOL](pool: Pool) {
      pool.threads ??= new PoolThreads(pool);
      const threads = pool.threads as PoolThreads;
      return (context: Context, ...args: unknown[]) => threads.run({ url, exportName, args }, context);
    },
  });
}
