import type { Target } from '../../../settings/overrides.js';
import { nameText } from '../format.js';

export function targetName({ command, group, pool }: Target): string {
  if (group !== undefined) return `group ${nameText(group)}`;
  if (pool !== undefined) return `pool ${nameText(pool)}`;
  return command === undefined ? 'every command' : nameText(command);
}
