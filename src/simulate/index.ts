export { type Explanation, explain } from '../explain/explain.js';
export { renderReport } from './report.js';
export type { SimulationResult, Timeline, VariantResult } from './results.js';
export { type Dependency, type Incident, type Latency, readScenario, type Scenario, type Variant } from './scenario.js';
export { type Progress, type SimulateOptions, simulate } from './simulate.js';
