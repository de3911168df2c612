// What every worker thread runs. The build embeds it as text, so that it is an ES module in either format.
// A call can leave timers and promises behind, so a crash is first traced to the call that it comes from.

import { AsyncLocalStorage } from 'node:async_hooks';
import { parentPort } from 'node:worker_threads';
import { claim, type Link, pack, type Reply, receive, type Stray, type Task } from './protocol.js';

type Module = Record<string, unknown> & { readonly default?: Record<string, unknown> };

/** An `import` takes longer than the rest of a small task, even of a module that is loaded. */
const modules = new Map<string, Module>();
/** Calls are known by their numbers, which begin at 1. */
const owners = new AsyncLocalStorage<number>();
let link: Link;
let running: number | undefined;
let calls = 0;
/** Something has crashed here, so the thread ends as soon as no call runs on it. */
let spent = false;
let lastUncaught: unknown;

const exit = process.exit.bind(process);
const emit = process.emit.bind(process) as (type: string, ...args: unknown[]) => boolean;

function answer(reply: Reply): void {
  try {
    link.port.postMessage(reply);
  } catch (error) {
    link.port.postMessage({ thrown: pack(error) });
  }
  running = undefined;
  if (spent) exit(1);
}

/** Only the first is reported: it would have been the last, had the thread ended there. */
function stray(error: unknown): void {
  if (!spent) parentPort?.postMessage({ seawallStray: pack(error) } satisfies Stray);
  spent = true;
  if (!running) exit(1);
}

function crash(error: unknown): void {
  const owner = owners.getStore();
  const own = owner ? owner === running : calls === 1;
  if (!own || !running) stray(error);
  spent = true;
  // What has no owner may be what the running call waits for, but may also hold an earlier call's data.
  if (running && (own || !owner))
    answer({ thrown: pack(own ? error : new Error('Its thread crashed; a process warning has the error')) });
}

// A listener would not do: the module's own listeners come first, and what they throw would end the thread.
process.emit = ((type: string, ...args: unknown[]): boolean => {
  if (type !== 'uncaughtException') return emit(type, ...args);
  // Some releases of Node, such as 20.19, report an error twice in a thread, and the second time without its context.
  if (spent && Object.is(args[0], lastUncaught) && !owners.getStore()) return true;
  lastUncaught = args[0];
  try {
    if (!emit(type, ...args)) crash(args[0]);
  } catch (error) {
    crash(error);
  }
  return true;
}) as typeof process.emit;

process.exit = (...args) => {
  const owner = owners.getStore();
  if (!owner || owner === running) return exit(...args);
  const error = new Error(`process.exit(${args.join()}) was called by a call that had ended`);
  stray(error);
  // The code that follows an exit must not run.
  throw error;
};

async function perform({ url, exportName, args }: Task): Promise<Reply> {
  try {
    // What a module starts as it loads serves every call, and so has no owner.
    const module: Module = modules.get(url) ?? (await import(url));
    modules.set(url, module);
    // A CommonJS module's exports may all be under `default`.
    const work = [module[exportName], module.default?.[exportName]].find((each) => typeof each === 'function');
    if (!work)
      throw new TypeError(
        `inWorker: ${url} exports no function "${exportName}"; it has: ${Object.keys(module).join(', ') || 'nothing'}`,
      );
    return {
      value: claim(link.progress)
        ? await owners.run(calls, work as (...args: unknown[]) => unknown, ...args)
        : undefined,
    };
  } catch (error) {
    return { thrown: pack(error) };
  }
}

export default async function run(task: Task): Promise<void> {
  link = task.link ?? link;
  receive(link.progress);
  running = ++calls;
  answer(await perform(task));
}
