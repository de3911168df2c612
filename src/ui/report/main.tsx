import { type JSX, render } from 'preact';
import type { SimulationResult, Timeline } from '../../simulate/results.js';
import type { Dependency, Incident } from '../../simulate/scenario.js';
import { Chart } from '../chart.js';
import { Findings } from '../findings.js';
import { count, duration, percent, plural, settingText } from '../format.js';
import { Logo, ThemeButton } from '../theme.js';

function describe({
  capacity,
  latencyMs,
  failureRate,
  maxQueue,
  skipsAbandoned,
  ratePerSecond,
}: Partial<Dependency & Incident>): string {
  const latency =
    typeof latencyMs === 'object'
      ? `${duration(latencyMs.median)} a request (p99 ${duration(latencyMs.p99)})`
      : `${duration(latencyMs)} a request`;
  return [
    ratePerSecond !== undefined && `${count(ratePerSecond)} calls a second`,
    capacity !== undefined && `serves ${count(capacity)} at once`,
    latencyMs !== undefined && (Number(latencyMs) === Infinity ? 'hangs' : latency),
    failureRate !== undefined && `${percent(failureRate)} fail`,
    maxQueue !== undefined && `queues ${count(maxQueue)}`,
    skipsAbandoned && 'skips abandoned requests',
  ]
    .filter(Boolean)
    .join(', ');
}

const time = (ms: number): string => (ms === 0 ? '0 s' : duration(ms));

function Summary({ scenario, variants }: SimulationResult): JSX.Element {
  const recovery = (ms: number | null): string =>
    scenario.incidents?.length ? (ms === null ? 'never' : duration(ms)) : '–';
  return (
    <section class="card scroll">
      <table>
        <thead>
          <tr>
            <th>Variant</th>
            {['In time', 'Requests per call', 'p50', 'p99', 'Recovery'].map((title) => (
              <th key={title} class="number">
                {title}
              </th>
            ))}
            <th>Settings</th>
          </tr>
        </thead>
        <tbody>
          {Object.entries(variants).map(([name, each]) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td class="number">{percent(each.successRate)}</td>
              <td class="number">{each.amplification.toFixed(2)}</td>
              <td class="number">{duration(each.p50Ms)}</td>
              <td class="number">{duration(each.p99Ms)}</td>
              <td class={each.recoveryMs === null ? 'number bad' : 'number'}>{recovery(each.recoveryMs)}</td>
              <td class="muted settings">
                <code>
                  {settingText(scenario.variants[name]).slice(1, -1).replaceAll('"', '').replace(/[:,]/g, '$& ') ||
                    'the defaults'}
                </code>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function Report(result: SimulationResult): JSX.Element {
  const { traffic, dependency, incidents = [], durationMs, seed = 1 } = result.scenario;
  const variants = Object.entries(result.variants);
  const chart = (
    title: string,
    field: keyof Timeline,
    format: (value: number) => string,
    max?: number,
  ): JSX.Element => (
    <Chart
      title={title}
      times={variants[0]?.[1].timeline.timeMs ?? []}
      lines={variants.map(([label, { timeline }], index) => ({
        label,
        values: timeline[field],
        color: `series-${index % 6}`,
      }))}
      bands={incidents.map(({ fromMs, toMs }, index) => ({ from: fromMs, to: toMs, label: `Incident ${index + 1}` }))}
      {...{ format, max, formatTime: time, height: 220 }}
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
        <div class="facts">
          <h1>Simulation of {duration(durationMs)}</h1>
          <p>
            <span class="muted">Traffic:</span> {count(traffic.ratePerSecond)} calls a second from{' '}
            {plural(traffic.clients ?? 1, 'client')}, with a deadline of {duration(traffic.deadlineMs)}. Seed {seed}.
          </p>
          <p>
            <span class="muted">Dependency:</span> {describe(dependency)}.
          </p>
          {incidents.map((incident, index) => (
            <p key={index}>
              <span class="muted">Incident {index + 1}:</span> from {time(incident.fromMs)} to {time(incident.toMs)},{' '}
              {describe(incident)}.
            </p>
          ))}
        </div>
        <Summary {...result} />
        {variants.map(([name, { findings }]) => (
          <Findings key={name} findings={findings} subject={name} />
        ))}
        <div class="columns">
          {chart('Calls answered in time', 'successRate', percent, 1)}
          {chart('Requests sent a second', 'sentPerSecond', count)}
          {chart('p99 of the wait', 'p99Ms', duration)}
          {chart('Requests at the dependency', 'backlog', count)}
        </div>
      </main>
    </>
  );
}

const result = JSON.parse(document.getElementById('data')?.textContent ?? '') as SimulationResult;
render(<Report {...result} />, document.getElementById('app') as HTMLElement);
