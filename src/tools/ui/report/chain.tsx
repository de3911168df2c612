import type { JSX } from 'preact';
import type { SimulationResult } from '../../simulate/simulate.js';
import { colorOf } from './summary.js';
import { share } from './words.js';

/** For each variant, how its calls multiply from one hop to the next. All bars have one scale. */
export function Chain({ scenario, variants }: SimulationResult): JSX.Element {
  const chains = Object.entries(variants).map(([variant, { services = {}, amplification, wastedShare = 0 }]) => ({
    variant,
    wastedShare,
    places: [
      ...(scenario.services ?? []).map(({ name }) => ({ name, requests: services[name]?.amplification ?? 0 })),
      { name: 'dependency', requests: amplification },
    ],
  }));
  const most = Math.max(1, ...chains.flatMap(({ places }) => places.map(({ requests }) => requests)));
  return (
    <section class="card chain">
      <h2>Requests per call along the chain</h2>
      {chains.map(({ variant, places, wastedShare }, index) => (
        <div key={variant} style={{ '--series': `var(--${colorOf(index)})` }}>
          <h3>{variant}</h3>
          <dl>
            {places.map(({ name, requests }) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd class="bar" style={{ '--share': `${(100 * requests) / most}%` }} />
                <dd>{requests.toFixed(2)}</dd>
              </div>
            ))}
          </dl>
          <p class="muted">
            <b>{share(wastedShare)}</b> of the dependency's work was for callers who had left.
          </p>
        </div>
      ))}
    </section>
  );
}
