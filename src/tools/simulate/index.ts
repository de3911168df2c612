export { type Explanation, explain } from '../../policies/explain/explain.js';
export type { Recommendation } from './recommend.js';
export { renderReport } from './report.js';
export type { Timeline, VariantResult } from './results.js';
export { readScenario } from './scenario.js';
export { type Progress, type SimulateOptions, type SimulationResult, simulate } from './simulate.js';
export type { Dependency, Hop, Incident, Latency, Scenario, Service, ServiceSettings, Variant } from './types.js';
