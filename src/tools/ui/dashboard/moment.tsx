import type { JSX } from 'preact';
import { clockTime } from '../format.js';
import { useSession } from './session.js';

const day = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric' }).format;
/** A time of day further back than this could be taken for one of today. */
const PLAIN_MS = 12 * 3_600_000;

/** A time of day, with its date if that could be in doubt. */
export function Moment({ time }: { readonly time: number }): JSX.Element {
  const old = useSession().overview.time - time > PLAIN_MS;
  return <time>{old ? `${day(time)}, ${clockTime(time)}` : clockTime(time)}</time>;
}
