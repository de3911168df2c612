import { useLayoutEffect, useState } from 'preact/hooks';
import { isBroken } from '../../dashboard/names.js';

export interface Route {
  readonly command?: string | undefined;
  readonly group?: string | undefined;
  readonly pool?: string | undefined;
  /** In a fleet, the one process to show. */
  readonly process?: string | undefined;
}

/** An address cannot carry half a character, so a name with one goes in quotes, as JSON. */
const pack = (name: string): string => (isBroken(name) || name.startsWith('"') ? JSON.stringify(name) : name);

function unpack(text: string): string {
  try {
    return text.startsWith('"') ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

const readRoute = (): Route =>
  Object.fromEntries(Array.from(new URLSearchParams(location.hash.slice(1)), ([key, text]) => [key, unpack(text)]));

/** Kept here, since reading the address for each of a page's links takes a tenth of an update. */
let current = readRoute();

/** A link keeps the chosen process, unless it names one itself. */
export function href(route: Route): string {
  const entries = Object.entries({ process: current.process, ...route });
  return `#${entries.flatMap(([key, name]) => (name === undefined ? [] : `${key}=${encodeURIComponent(pack(name))}`)).join('&')}`;
}

export function useRoute(onChange: () => void): Route {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    const update = (): void => {
      onChange();
      current = readRoute();
      setRoute(current);
    };
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}
