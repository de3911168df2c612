// What the portable code takes from its host when it is there. Nothing is imported, so bundlers see no built-in.

import type { AsyncContext } from './async-context.js';

export const host: Partial<NodeJS.Process> | undefined = globalThis.process;

/** Cloudflare Workers. There, timers, signals and promises belong to the request that made them, and die with it. */
export const onWorkerd = globalThis.navigator?.userAgent === 'Cloudflare-Workers';

export const onBunOrDeno = 'Bun' in globalThis || 'Deno' in globalThis;

/** Node itself, and neither a runtime that imitates it nor a page within it. */
export const onNode = !!host?.versions?.uv && !onWorkerd && !globalThis.location && !onBunOrDeno;

export const { AsyncLocalStorage, AsyncResource, executionAsyncId } = host?.getBuiltinModule?.('async_hooks') ?? {};

// Only a real event loop (libuv) qualifies: on edge runtimes a timer dies with the request that set it.
const hostTimeout = host?.versions?.uv && !onWorkerd ? host.getBuiltinModule?.('timers').setTimeout : undefined;
/** For timers that serve many calls. Fakes installed before this module loaded replace the built-in module's too. */
export const nativeTimeout = hostTimeout?.name === 'setTimeout' && !('clock' in hostTimeout) ? hostTimeout : undefined;

const noContext: AsyncContext = { runInAsyncScope: (callback) => callback() };

/** Remembers the current async context (what `AsyncLocalStorage` sees), to run a callback in it later. */
export function captureContext(): AsyncContext {
  // The id is the default. Giving it skips half of the constructor, and gains 13% on a stack with a timeout.
  // workerd takes no number there.
  return AsyncResource ? new AsyncResource('seawall', onWorkerd ? undefined : executionAsyncId?.()) : noContext;
}

/** Node has no way to leave every `AsyncLocalStorage` at once. It keeps their values on a resource under these symbols. */
const STORES = ['kResourceStore', 'context_frame'];

/** The package may be loaded in the middle of a request. */
function emptied(context: AsyncContext): AsyncContext {
  for (const symbol of Object.getOwnPropertySymbols(context)) {
    if (STORES.includes(symbol.description as string)) Reflect.set(context, symbol, undefined);
  }
  return context;
}

const nobodys = emptied(captureContext());

/** For timers and work that serve many callers, and must neither see nor keep alive the request of any. */
export const neutralContext: AsyncContext = {
  // A copy each time, since `enterWith` would leave its value there for the next.
  runInAsyncScope: (callback) => nobodys.runInAsyncScope(captureContext).runInAsyncScope(callback),
};

const settled = Promise.resolve();

/** Runs the callback in a microtask. Fake timers can replace `queueMicrotask`, but cannot reach this. */
export function defer(callback: () => void): void {
  settled.then(callback);
}

/**
 * Gives a function that anyone may call to run `step`, once. It then runs on a fresh stack and in the async context
 * of now, which is how a queued call goes on as itself and not as the call that made room for it.
 */
export function continuation(step: () => void): () => void {
  let resume: () => void = ignore;
  new Promise<void>((resolve) => {
    resume = resolve;
  }).then(step);
  return resume;
}

/** As a `continuation`, with the step given at the end. What is kept meanwhile takes a quarter of the room. */
export type Bookmark = AsyncContext | ((step: () => void) => void);

export function bookmark(): Bookmark {
  // On workerd only a promise leads back to the request that waits.
  if (AsyncResource && !onWorkerd) return captureContext();
  let resume: (step: () => void) => void = ignore;
  new Promise<() => void>((resolve) => {
    resume = resolve;
  }).then((step) => step());
  return resume;
}

/** Call it once for each bookmark. */
export function resumeAt(mark: Bookmark, step: () => void): void {
  if (typeof mark === 'function') mark(step);
  else defer(() => mark.runInAsyncScope(step));
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

export function ignore(): void {}
