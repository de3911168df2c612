import type { Fields } from '../engine/description.js';
import { count, type Rule, text } from '../engine/rules.js';
import { alertRule } from './alert-rules.js';
import { commandFields } from './command-settings.js';
import { poolFields } from './pool-settings.js';
import { dataOnly, named, read, settingsSection } from './read.js';
import type { Section } from './section.js';
import type { Configuration } from './types.js';
import { watchedFields } from './watched/sections.js';

export const versionRule: Rule = { ...count(1, 1), expected: '1, the only format that this release reads' };

const ofCommand = settingsSection({ ...commandFields, ...watchedFields });
const pool = settingsSection(poolFields);

let whole: Rule | undefined;

/** Made on first use, since it would be a tenth of the time that an import takes. */
export function configurationRule(): Rule {
  whole ??= dataOnly(
    settingsSection({
      $schema: text,
      version: versionRule,
      defaults: settingsSection({ ...commandFields, pool }),
      groups: named(ofCommand),
      commands: named(ofCommand),
      pools: named(pool),
      alerts: named(alertRule),
    } satisfies Fields<Configuration>),
  );
  return whole;
}

/** A configuration that has been read: every value in its exact form. */
export interface Document {
  readonly defaults?: Section;
  readonly groups?: Readonly<Record<string, Section>>;
  readonly commands?: Readonly<Record<string, Section>>;
  readonly pools?: Readonly<Record<string, Section>>;
  readonly alerts?: Readonly<Record<string, Section>>;
}

export const readDocument = (value: unknown, owner: string): Document => read(configurationRule(), value, owner);
