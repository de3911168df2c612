import { command } from '../commands/command.js';
import { createRegistry } from '../commands/registry.js';
import type { Configuration } from '../commands/settings/types.js';
import { readConfig } from '../config/file.js';
import { toJson } from '../core/json.js';
import { type Explanation, explain } from '../explain/explain.js';
import { ignore } from '../runtime/host.js';
import { parse, type Subcommand, say } from './terminal.js';

/** These depend on what the program does, which a file does not tell. */
const UNKNOWABLE = ['shared-without-fleet', 'chaos-not-allowed'];

/** Builds a real command from one entry. It is idempotent and has a cache key, so that every setting takes effect. */
function explainEntry(config: Configuration, title: string, name: string, group: string): Explanation {
  const registry = createRegistry({ allowChaos: true });
  const pick = <T>(entries: Readonly<Record<string, T>> | undefined, key: string): Record<string, T> =>
    entries?.[key] ? { [key]: entries[key] } : {};
  registry.on('configError', ignore);
  registry.configure({
    defaults: config.defaults,
    groups: pick(config.groups, group),
    commands: pick(config.commands, name),
    pools: pick(config.pools, group),
  });
  const explanation = explain(
    command({ name, group, registry, idempotent: true, run: ignore, cacheKey: () => undefined }),
  );
  const findings = explanation.findings
    .filter(({ code }) => !UNKNOWABLE.includes(code))
    .map((finding) => ({
      ...finding,
      problem: finding.problem.replace(`commands.${name}.`, '').replaceAll(`"${name}"`, () => `"${title}"`),
    }));
  return { ...explanation, name: title, findings };
}

function explainAll(config: Configuration): Explanation[] {
  const [commands, groups] = [Object.keys(config.commands ?? {}), Object.keys(config.groups ?? {})];
  /** A name that no entry has. */
  const other = '\0';
  return [
    ...(config.defaults || commands.length + groups.length === 0
      ? [explainEntry(config, 'defaults', other, other)]
      : []),
    ...groups.map((group) => explainEntry(config, `groups.${group}`, other, group)),
    ...commands.map((name) => explainEntry(config, `commands.${name}`, name, name)),
  ];
}

export const check: Subcommand = {
  summary: 'Check a configuration file, and say what its settings do at worst',
  help: `Usage: seawall check <config.yaml> [--strict] [--json]

For the defaults and for each group and command in the file: the policies in order,
the worst-case latency and load, and mistakes with their cure. It sees the file only,
not what code sets or which group a command is in.

  --strict  Exit with 1 on a mistake too, not only on an invalid file
  --json    Print JSON`,

  async run(args) {
    const [{ strict, json }, file] = parse(
      args,
      { strict: { type: 'boolean' }, json: { type: 'boolean' } },
      'configuration file',
    );
    const explanations = explainAll(await readConfig(file));
    const mistakes = explanations.flatMap(({ findings }) => findings).length;
    const verdict = `${file} is valid, with ${mistakes === 0 ? 'no mistakes' : `${mistakes} ${mistakes === 1 ? 'mistake' : 'mistakes'} (marked !)`}.`;
    const entries = explanations.map(({ toString: _, ...entry }) => entry);
    say(json ? toJson({ entries }) : [...explanations.map(String), verdict].join('\n\n'));
    return strict && mistakes > 0 ? 1 : 0;
  },
};
