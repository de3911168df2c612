import type { JSX } from 'preact';
import { roughly } from '../../../engine/words.js';
import { canRecover, type VariantResult } from '../../simulate/results.js';
import type { SimulationResult } from '../../simulate/simulate.js';
import { count, duration } from '../format.js';
import { TableHead } from '../table-head.js';
import { settingsLines, share } from './words.js';

/** The style sheets have a colour for each of the most variants that a scenario can have. */
export const colorOf = (index: number): string => `series-${index}`;

const FIGURES: Readonly<Record<string, (variant: VariantResult) => string>> = {
  'In time': ({ successRate }) => share(successRate),
  'Requests per call': ({ amplification }) => amplification.toFixed(2),
  'Peak load': ({ peakSentPerSecond }) => `${count(peakSentPerSecond)}/s`,
  p50: ({ p50Ms }) => roughly(p50Ms),
  p99: ({ p99Ms }) => roughly(p99Ms),
  Recovery: ({ recoveryMs }) => (recoveryMs === null ? 'never' : duration(recoveryMs)),
};

interface SummaryProps extends SimulationResult {
  /** The variants that are left out of the charts. */
  readonly hidden: readonly string[];
  readonly toggle: (name: string) => void;
}

export function Summary({ scenario, variants, recommendation, hidden, toggle }: SummaryProps): JSX.Element {
  const figures = Object.entries(FIGURES).filter(([label]) => label !== 'Recovery' || canRecover(scenario));
  const mark = { clear: 'best', tie: 'tied', 'trade-off': 'trade-off' }[recommendation.kind];
  const chosen = Object.keys(variants).length > 1 ? recommendation.variants : [];
  return (
    <section class="card scroll">
      <table class="summary">
        <TableHead words={['Variant']} figures={figures.map(([label]) => label)} />
        {Object.entries(variants).map(([name, each], index) => (
          <tbody key={name} style={{ '--series': `var(--${colorOf(index)})` }}>
            <tr>
              <th scope="row">
                <label title="Show in the charts" data-mark={chosen.includes(name) ? mark : undefined}>
                  <input type="checkbox" checked={!hidden.includes(name)} onChange={() => toggle(name)} />
                  {name}
                </label>
              </th>
              {figures.map(([label, show], column) => (
                <td key={label} data-label={label} class={show(each) === 'never' ? 'number bad' : 'number'}>
                  {column === 0 && <span class="bar" style={{ '--share': `${100 * each.successRate}%` }} />}
                  {show(each)}
                </td>
              ))}
            </tr>
            <tr class="settings">
              <td class="muted" colSpan={figures.length + 1}>
                {settingsLines(scenario, name).map((line) => (
                  <code key={line}>{line}</code>
                ))}
              </td>
            </tr>
          </tbody>
        ))}
      </table>
    </section>
  );
}
