export type { GuardOptions, Refusal } from './admission.js';
export { clientSignal, sendError, sendStream } from './answers.js';
export { type DrainOptions, drain } from './drain.js';
export { guard, type Middleware, type NodeGuardOptions } from './guard.js';
export { type LoadShedOptions, type LoadShedPolicy, loadShed } from './load-shed.js';
