import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { useDark } from './theme.js';

export interface Line {
  readonly label: string;
  readonly values: readonly (number | null)[];
  /** The name of a colour in the style sheet. */
  readonly color: string;
  /** What the legend gives while nothing is under the pointer. Default: the latest value. */
  readonly figure?: string | undefined;
}

export interface Band {
  readonly from: number;
  readonly to: number;
  readonly label: string;
}

export interface ChartProps {
  readonly title: string;
  readonly times: readonly number[];
  readonly lines: readonly Line[];
  readonly format: (value: number) => string;
  readonly formatTime: (time: number) => string;
  /** Stretches of time to mark. */
  readonly bands?: readonly Band[];
  /** The top of the scale. Default: whatever the values need. */
  readonly max?: number;
  readonly height?: number;
  /** Says what the lines' figures are. */
  readonly caption?: string;
}

/** Lines differ in pattern as well as colour. */
const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3], [4, 4], [12, 6]];
const dashOf = (index: number): number[] => DASHES[index % DASHES.length] as number[];
const STEPS_MS = [0.01, 0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1_800, 3_600, 21_600, 86_400, 864_000].map(
  (seconds) => seconds * 1_000,
);

const color = (name: string): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function drawBands(plot: uPlot, bands: readonly Band[]): void {
  const { ctx, bbox } = plot;
  const x = (time: number): number =>
    Math.min(bbox.left + bbox.width, Math.max(bbox.left, plot.valToPos(time, 'x', true)));
  ctx.save();
  ctx.font = `${11 * devicePixelRatio}px ${color('font')}`;
  ctx.textAlign = 'left';
  ctx.textBaseline = 'bottom';
  for (const { from, to, label } of bands) {
    const width = x(to) - x(from);
    ctx.fillStyle = color('band');
    ctx.fillRect(x(from), bbox.top, width, bbox.height);
    ctx.fillStyle = color('muted');
    if (ctx.measureText(label).width < width + 8) ctx.fillText(label, x(from), bbox.top - 2 * devicePixelRatio);
  }
  ctx.restore();
}

function optionsFor(
  props: { readonly current: ChartProps },
  width: number,
  onCursor: (index: number | undefined) => void,
): uPlot.Options {
  const { lines, format, formatTime, max, height = 170 } = props.current;
  const axis = {
    stroke: color('muted'),
    font: `11px ${color('font')}`,
    ticks: { show: false },
    grid: { stroke: color('line'), width: 1 },
  };
  return {
    width,
    height,
    padding: [16, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: 'time' } },
    scales: { x: { time: false }, y: { range: (_, __, top) => [0, max ?? (top > 0 ? top * 1.1 : 1)] } },
    axes: [
      {
        ...axis,
        size: 26,
        space: 80,
        incrs: STEPS_MS,
        grid: { show: false },
        values: (_, times) => times.map(formatTime),
      },
      { ...axis, size: 58, values: (_, values) => values.map(format) },
    ],
    series: [
      {},
      ...lines.map((line, index) => ({
        stroke: color(line.color),
        width: 1.75,
        dash: dashOf(index).map((part) => part * devicePixelRatio),
        points: { show: false },
      })),
    ],
    hooks: {
      drawAxes: [(plot) => drawBands(plot, props.current.bands ?? [])],
      setCursor: [({ cursor }) => onCursor(cursor.idx ?? undefined)],
    },
  };
}

/** Lines over time. The legend gives the values under the pointer, and otherwise the latest. */
export function Chart(props: ChartProps): JSX.Element {
  const { title, times, lines, format, formatTime } = props;
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(props);
  const [cursor, setCursor] = useState<number | undefined>(undefined);
  const dark = useDark();
  const data = [times, ...lines.map(({ values }) => values)] as uPlot.AlignedData;
  latest.current = props;

  useLayoutEffect(() => {
    const box = element.current as HTMLDivElement;
    const made = new uPlot(optionsFor(latest, box.clientWidth, setCursor), data, box);
    const observer = new ResizeObserver(() => made.setSize({ width: box.clientWidth, height: made.height }));
    observer.observe(box);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [dark, lines.length]);
  useLayoutEffect(() => plot.current?.setData(data), [times]);

  const shown = ({ values, figure }: Line): string => {
    if (figure && cursor === undefined) return figure;
    const value = values[cursor ?? values.length - 1];
    return value === null || value === undefined ? '–' : format(value);
  };
  return (
    <figure class="chart card">
      <figcaption>
        <h3>{title}</h3>
        <span class="muted">{cursor === undefined ? '' : formatTime(times[cursor] ?? 0)}</span>
      </figcaption>
      <div ref={element} role="img" aria-label={`${title} over time`} />
      <ul class="legend">
        {props.caption && (
          <li class="caption">{cursor === undefined ? props.caption : `At ${formatTime(times[cursor] ?? 0)}`}:</li>
        )}
        {lines.map((line, index) => (
          <li key={line.label}>
            <svg viewBox="0 0 24 8" aria-hidden="true">
              <path
                d="M0 4h24"
                stroke={`var(--${line.color})`}
                stroke-width="2"
                stroke-dasharray={dashOf(index).join(' ')}
              />
            </svg>
            {line.label} <b>{shown(line)}</b>
          </li>
        ))}
      </ul>
    </figure>
  );
}
