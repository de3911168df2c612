import type { JSX } from 'preact';
import type { Recommendation } from '../../simulate/recommend.js';

export function Choice({ kind, headline, reasons }: Recommendation): JSX.Element {
  return (
    <section class={`card choice ${kind}`} aria-label="Recommendation">
      <h2>{headline}</h2>
      <ul>
        {reasons.map((reason) => (
          <li key={reason}>{reason}</li>
        ))}
      </ul>
      <p class="muted">This is one run of a model. Before you trust a small difference, try another seed.</p>
    </section>
  );
}
