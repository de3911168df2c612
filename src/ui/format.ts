export function count(value: number): string {
  const number = Number(value);
  if (number === Infinity) return '∞';
  if (number >= 10_000) return number.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
  return number.toLocaleString('en', { maximumFractionDigits: number < 10 ? 1 : 0 });
}

/** Never shows a trace as 0%, or nearly all as 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return '<0.1%';
  if (share > 0.999 && share < 1) return '>99.9%';
  return `${(100 * share).toLocaleString('en', { maximumFractionDigits: share < 0.1 || share > 0.9 ? 1 : 0 })}%`;
}

export function duration(given: number | null | undefined): string {
  if (given === null || given === undefined) return '–';
  const ms = Number(given);
  if (ms === Infinity) return 'no limit';
  if (ms >= 1_000) return `${(ms / 1_000).toLocaleString('en', { maximumSignificantDigits: 3 })} s`;
  return `${ms.toLocaleString('en', { maximumFractionDigits: ms < 1 ? 2 : ms < 10 ? 1 : 0 })} ms`;
}

export const clockTime = (time: number): string => new Date(time).toLocaleTimeString('en-GB');

export const plural = (amount: number, noun: string, nouns = `${noun}s`): string =>
  `${count(amount)} ${amount === 1 ? noun : nouns}`;

/** A setting as it would be typed. */
export const settingText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
