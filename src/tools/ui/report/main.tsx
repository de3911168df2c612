import { type JSX, render } from 'preact';
import { useState } from 'preact/hooks';
import { roughly } from '../../../engine/words.js';
import type { Timeline, VariantResult } from '../../simulate/results.js';
import type { SimulationResult } from '../../simulate/simulate.js';
import type { Scenario } from '../../simulate/types.js';
import { Chart } from '../chart.js';
import { Findings } from '../findings.js';
import { count, duration, percent, plural } from '../format.js';
import { Logo, ThemeButton } from '../theme.js';
import { Chain } from './chain.js';
import { Choice } from './choice.js';
import { colorOf, Summary } from './summary.js';
import { describe, describeService, rate, share, time } from './words.js';

interface Plot {
  readonly title: string;
  readonly field: keyof Timeline;
  readonly format: (value: number) => string;
  /** What the legend gives for the whole run, and what that is called. */
  readonly figure: (variant: VariantResult) => string;
  readonly caption: string;
  readonly max?: number;
}

const PLOTS: readonly Plot[] = [
  {
    title: 'Calls answered in time',
    field: 'successRate',
    format: percent,
    figure: ({ successRate }) => share(successRate),
    caption: 'Whole run',
    max: 1,
  },
  {
    title: 'Requests to the dependency a second',
    field: 'sentPerSecond',
    format: count,
    figure: ({ peakSentPerSecond }) => count(peakSentPerSecond),
    caption: 'Peak',
  },
  {
    title: 'p99 of the wait',
    field: 'p99Ms',
    format: duration,
    figure: ({ p99Ms }) => roughly(p99Ms),
    caption: 'Whole run',
  },
  {
    title: 'Requests at the dependency',
    field: 'backlog',
    format: count,
    figure: ({ peakBacklog }) => count(peakBacklog),
    caption: 'Peak',
  },
];

const titleOf = ({ name, durationMs }: Scenario): string => name ?? `Simulation of ${duration(durationMs)}`;

function Report(result: SimulationResult): JSX.Element {
  const { traffic, services = [], dependency, incidents = [], durationMs, seed = 1 } = result.scenario;
  const variants = Object.entries(result.variants);
  const [hidden, setHidden] = useState<readonly string[]>([]);
  const toggle = (name: string): void =>
    setHidden(hidden.includes(name) ? hidden.filter((other) => other !== name) : [...hidden, name]);
  // A new list each time, which is what makes a chart draw again.
  const times = [...(variants[0]?.[1].timeline.timeMs ?? [])];
  const chart = ({ field, figure, ...plot }: Plot): JSX.Element => (
    <Chart
      key={field}
      times={times}
      lines={variants.map(([label, variant], index) => ({
        label,
        // A hidden line keeps its place, so that the others keep their patterns.
        values: hidden.includes(label) ? times.map(() => null) : variant.timeline[field],
        figure: hidden.includes(label) ? undefined : figure(variant),
        color: colorOf(index),
      }))}
      bands={incidents.map(({ fromMs, toMs }, index) => ({ from: fromMs, to: toMs, label: `#${index + 1}` }))}
      {...{ ...plot, formatTime: time, height: 220 }}
    />
  );
  return (
    <>
      <header class="top">
        <span class="brand">
          <Logo /> seawall
        </span>
        <span class="push" />
        <ThemeButton />
      </header>
      <main>
        <h1>{titleOf(result.scenario)}</h1>
        <Choice {...result.recommendation} />
        <div class="facts">
          <p>
            <span class="muted">Traffic:</span> {rate(traffic.ratePerSecond)} calls a second from{' '}
            {plural(traffic.clients ?? 1, 'client')} for {duration(durationMs)}, with a deadline of{' '}
            {duration(traffic.deadlineMs)}. Seed {seed}.
          </p>
          {services.map((service) => (
            <p key={service.name}>
              <span class="muted">Service {service.name}:</span> {describeService(service)}.
            </p>
          ))}
          <p>
            <span class="muted">Dependency:</span> {describe(dependency)}.
          </p>
          {incidents.map((incident, index) => (
            <p key={index}>
              <span class="incident">Incident #{index + 1}:</span> from {time(incident.fromMs)} to {time(incident.toMs)}
              , {describe(incident)}.
            </p>
          ))}
        </div>
        <Summary {...result} {...{ hidden, toggle }} />
        <p class="muted">
          In time: answered by the dependency within the deadline. Peak load: the most requests sent to it in a second.
          Recovery: from the end of the last incident until the share in time is back at 90% of what it was. Untick a
          variant to see the others at their own scale.
        </p>
        {services.length > 0 && <Chain {...result} />}
        {variants.map(([name, { findings }]) => (
          <Findings key={name} findings={findings} subject={name} />
        ))}
        <div class="columns">{PLOTS.map(chart)}</div>
      </main>
    </>
  );
}

const result = JSON.parse(document.getElementById('data')?.textContent ?? '') as SimulationResult;
document.title = `${titleOf(result.scenario)} · seawall`;
render(<Report {...result} />, document.getElementById('app') as HTMLElement);
