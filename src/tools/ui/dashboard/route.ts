import { useEffect, useState } from 'preact/hooks';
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

export const currentRoute = (): Route =>
  Object.fromEntries(Array.from(new URLSearchParams(location.hash.slice(1)), ([key, text]) => [key, unpack(text)]));

/** A link keeps the chosen process, unless it names one itself. */
export function href(route: Route): string {
  const entries = Object.entries({ process: currentRoute().process, ...route });
  return `#${new URLSearchParams(entries.flatMap(([key, name]) => (name === undefined ? [] : [[key, pack(name)]])))}`;
}

export function useRoute(onChange: () => void): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => {
      onChange();
      setRoute(currentRoute());
    };
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}
