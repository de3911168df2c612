import { fingerprint } from '../dashboard/names.js';

/** `toLocaleString` makes a new formatter each time, which shows with thousands of figures on a page. */
const formatter = (options: Intl.NumberFormatOptions): ((value: number) => string) =>
  new Intl.NumberFormat('en', options).format;
const whole = formatter({ maximumFractionDigits: 0 });
const tenths = formatter({ maximumFractionDigits: 1 });
const hundredths = formatter({ maximumFractionDigits: 2 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });
const compact = formatter({ notation: 'compact', maximumSignificantDigits: 3 });

export function count(value: number): string {
  const number = Number(value);
  if (number === Infinity) return '∞';
  return (number >= 10_000 ? compact : number < 10 ? tenths : whole)(number);
}

/** Never shows a trace as 0%, or nearly all as 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return '<0.1%';
  if (share > 0.999 && share < 1) return '>99.9%';
  return `${(share < 0.1 || share > 0.9 ? tenths : whole)(100 * share)}%`;
}

export function duration(given: number | null | undefined): string {
  if (given === null || given === undefined) return '–';
  const ms = Number(given);
  if (ms === Infinity) return 'no limit';
  if (ms >= 1_000) return `${threeDigits(ms / 1_000)} s`;
  return `${(ms < 1 ? hundredths : ms < 10 ? tenths : whole)(ms)} ms`;
}

export const clockTime = (time: number): string => new Date(time).toTimeString().slice(0, 8);

/** How long ago, to the precision that matters in an incident. */
export function ago(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1_000));
  if (seconds < 120) return `${seconds} s ago`;
  if (seconds < 7_200) return `${Math.floor(seconds / 60)} min ago`;
  return `${Math.floor(seconds / 3_600)} h ago`;
}

export const plural = (amount: number, noun: string, nouns = `${noun}s`): string =>
  `${count(amount)} ${amount === 1 ? noun : nouns}`;

/** A setting as it would be typed. */
export const settingText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

/** `retry: true` is kept as a section with nothing in it. Only an injected result means an empty object by that. */
export function assignment(setting: string, value: unknown): string {
  const text = settingText(value);
  return `${setting} = ${text === '{}' && !setting.startsWith('chaos.result') ? 'true' : text}`;
}

const MAX_NAME = 80;
/** What a page would drop or not show: spaces but for single ones inside, control characters, half a character. */
const UNSEEN = /^ | $| (?= )|(?<= ) |[^\S ]|[\p{C}\p{Default_Ignorable_Code_Point}␣\\"]/gu;
const IS_ODD = /^[ "]| $| {2}|[^\S ]|[\p{C}\p{Default_Ignorable_Code_Point}]/u;

const spelled = (character: string): string =>
  character === ' '
    ? '␣'
    : '"\\'.includes(character)
      ? `\\${character}`
      : `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** A name as it is shown. One that could be taken for another is spelled out in quotes, and a long one is shortened. */
export function nameText(name: string): string {
  let text = name;
  // An accent may be part of its letter or follow it, and both look the same.
  const apart = name !== name.normalize();
  if (apart || IS_ODD.test(name)) text = `"${name.replace(UNSEEN, spelled)}"`;
  if (apart) text = text.replace(/\p{M}/gu, spelled);
  if (text.length <= MAX_NAME) return text;
  const part = (from: number, to?: number): string => text.slice(from, to).replace(/\p{Surrogate}/gu, '');
  return `${part(0, 44)}…${part(-24)} #${fingerprint(name)}`;
}
