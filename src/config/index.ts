export { configureFromEnv, type EnvOptions } from './env.js';
export { readConfig } from './file.js';
export { fromHystrix, type HystrixImport } from './hystrix.js';
export { configSchema } from './json-schema.js';
export { type ConfigWatcher, type WatchConfigOptions, watchConfig } from './watch.js';
