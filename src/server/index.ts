export type { GuardOptions, Refusal } from './admission.js';
export { guard, type Middleware, type NodeGuardOptions } from './guard.js';
export { type LoadShedOptions, type LoadShedPolicy, loadShed } from './load-shed.js';
