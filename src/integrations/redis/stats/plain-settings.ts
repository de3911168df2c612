import type { SettingEntry } from '../../../settings/resolve.js';

const isBranch = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && Object.keys(value).length > 0;

/** Each plain value by its path, in an order that does not depend on which layers set them. */
export function plainSettings(entries: readonly SettingEntry[]): Map<string, unknown> {
  const values = new Map<string, unknown>();
  const add = (path: string, value: unknown): void => {
    if (!isBranch(value)) values.set(path, value);
    else for (const [name, part] of Object.entries(value)) add(`${path}.${name}`, part);
  };
  for (const { path, value } of entries) add(path, value);
  return new Map([...values].sort(([a], [b]) => (a < b ? -1 : 1)));
}
