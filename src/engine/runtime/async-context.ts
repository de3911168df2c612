/** Apart from `host.ts`, so that the public types need none of Node's. */
export interface AsyncContext {
  runInAsyncScope<T>(callback: () => T): T;
}
