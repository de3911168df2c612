import { REPORT_SCRIPT, REPORT_STYLE } from '../../embedded/report.js';
import { toJson } from '../../engine/json.js';
import { pageOf } from '../dashboard/page.js';
import type { SimulationResult } from './simulate.js';

/** One self-contained HTML page, with the recommendation, charts over time and the incidents marked. */
export function renderReport({ scenario, ...rest }: SimulationResult): string {
  // A configuration can hold the addresses of webhooks, and a report gets passed around.
  return pageOf(
    'seawall simulation',
    REPORT_SCRIPT,
    REPORT_STYLE,
    toJson({ scenario: { ...scenario, config: undefined }, ...rest }),
  ).html;
}
