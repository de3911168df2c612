// Writes the public API as Markdown: an index, and a page for each entry point.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { ENTRIES, guideOf } from './guides.mjs';

export const FOLDER = 'docs/reference';
const EXCERPT = /^```ts excerpt\n.*?^```$/gms;
const NOTICE = '<!-- Written by `npm run tables` from the doc comments in src/. Edit those, not this page. -->';

/** The helper types have no entry point. */
const fileOf = (entry) => (entry ? `${entry.split('/').at(-1)}.md` : 'helper-types.md');
const code = (text) => (text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``);
const excerpt = (text) => `\`\`\`ts excerpt\n${text}\n\`\`\``;
const byName = (a, b) => a.name.localeCompare(b.name, 'en');

/** Unpadded, so that one new member changes one line. */
function table(head, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replace(/\s+/g, ' ').replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

/** Helper types of different modules may have the same name. */
const headingOf = ({ kind, name, home, module }) => `${kind} ${name}${home ? '' : ` (${module})`}`;

function linkTo(item, fromFile) {
  const file = fileOf(item.home);
  const anchor = headingOf(item).toLowerCase().replace(/[()/]/g, '').replaceAll(' ', '-');
  return `[${code(item.name)}](${file === fromFile ? '' : file}#${anchor})`;
}

function linkToGuide(path) {
  const [, title] = /^# (.+)/m.exec(readFileSync(`docs/${path.split('#')[0]}`, 'utf8'));
  return `[${title}](../${path})`;
}

/** Any other tag is most likely a word such as `@scope/package`, which cuts the comment short in editors too. */
function noteOf({ name, text = '' }) {
  if (name === 'default') return `Default: ${text}`;
  if (name === 'throws')
    return text.replace(/^(?:\{(\w+)\} )?/, (_, type) => `**Throws${type ? ` ${code(type)}` : ''}:** `);
  throw new Error(
    `A doc comment has the unknown tag "@${name}" before "${text}". If it is a word, put it in backticks`,
  );
}

/** The paragraphs of a comment, without its examples. A link in a comment starts at `docs/`. */
function proseOf({ text, tags }) {
  const notes = tags.filter(({ name }) => name !== 'example').map(noteOf);
  return [text, ...notes].filter(Boolean).map((paragraph) => paragraph.replaceAll('](docs/', '](../'));
}

/** A member that another public type declares is described there. */
function membersOf({ members, home }) {
  const own = members.filter(({ from }) => !from);
  const rows = own.map(({ name, type, comment }) => [code(name), code(type), proseOf(comment).join(' ')]);
  const inherited = [...new Set(members.flatMap(({ from }) => from ?? []))].map((base) => {
    const names = members.filter(({ from }) => from === base).map(({ name }) => code(name));
    return `From ${linkTo(base, fileOf(home))}: ${names.join(', ')}.`;
  });
  return [...(rows.length > 0 ? [table(['Member', 'Type', 'Meaning'], rows)] : []), ...inherited];
}

function sectionOf(item) {
  const examples = item.comment.tags.filter(({ name }) => name === 'example');
  const uses = item.uses.toSorted(byName).map((used) => linkTo(used, fileOf(item.home)));
  return [
    `### ${headingOf(item)}`,
    ...proseOf(item.comment),
    excerpt(item.signatures.join('\n')),
    ...membersOf(item),
    ...examples.flatMap(({ text }) => ['Example:', excerpt(text.trim().replace(/^( *)\\@/gm, '$1@'))]),
    ...(uses.length > 0 ? [`Types used: ${uses.join(', ')}.`] : []),
    ...(item.home ? [`Guide: ${linkToGuide(guideOf(item))}`] : []),
  ];
}

function pageOf({ name, exports }) {
  if (!ENTRIES[name]) throw new Error(`The entry point ${name} needs a line in scripts/reference/guides.mjs`);
  const [summary, guide] = ENTRIES[name];
  const groups = Object.entries({ Values: true, Types: false })
    .map(([title, isValue]) => [title, exports.filter((item) => item.isValue === isValue).sort(byName)])
    .filter(([, items]) => items.length > 0);
  return [
    `# ${name}`,
    `${summary}. See ${linkToGuide(guide)} for a guide, or [the other entry points](README.md).`,
    ...(exports.length === 0 ? ['It exports nothing: importing it is what turns it on.'] : []),
    ...groups.flatMap(([title, items]) => [
      `## ${title}`,
      items.map((item) => linkTo(item, fileOf(name))).join(',\n'),
      ...items.filter(({ home }) => home === name).flatMap(sectionOf),
    ]),
  ];
}

function indexOf(entries) {
  const rows = entries.map(({ name, exports }) => {
    const values = exports.filter(({ isValue }) => isValue).sort(byName);
    return [`[${code(name)}](${fileOf(name)})`, ENTRIES[name][0], values.map((item) => linkTo(item)).join(', ')];
  });
  return [
    '# API reference',
    'Each entry point has a page with every value and type that it exports. To learn seawall, start with\n' +
      '[the manual](../README.md) instead.',
    table(['Entry point', 'Contains', 'Values'], rows),
    '`seawall/schema.json` is the [JSON Schema](../config-files.md#editors) of configuration files.',
    `Some signatures name [helper types](${fileOf()}), which you cannot import.`,
  ];
}

function helpersOf(entries) {
  const all = new Set(entries.flatMap(({ exports }) => exports));
  for (const { uses } of all) for (const used of uses) all.add(used);
  const helpers = [...all].filter(({ home }) => !home).sort(byName);
  return [
    '# Helper types',
    'The signatures of [the public API](README.md) name these types. No entry point exports them, and their names may\n' +
      'change in any release.',
    '## Types',
    ...helpers.flatMap(sectionOf),
  ];
}

/** Biome wraps the long signatures, all in one run. It is not given whole pages, since it would pad their tables. */
function withFormattedExcerpts(texts) {
  const input = texts.flatMap((text) => text.match(EXCERPT) ?? []).join('\n\n');
  const biome = ['node_modules/@biomejs/biome/bin/biome', 'format', '--stdin-file-path=excerpts.md'];
  const formatted = execFileSync(process.execPath, biome, { input, encoding: 'utf8' }).match(EXCERPT);
  return texts.map((text) => text.replace(EXCERPT, () => formatted.shift()));
}

/** The text of each page, by its path. */
export function referencePages(entries) {
  const pages = [
    ['README.md', indexOf(entries)],
    ...entries.map((entry) => [fileOf(entry.name), pageOf(entry)]),
    [fileOf(), helpersOf(entries)],
  ];
  const texts = withFormattedExcerpts(pages.map(([, parts]) => `${[NOTICE, ...parts].join('\n\n')}\n`));
  return new Map(pages.map(([file], index) => [`${FOLDER}/${file}`, texts[index]]));
}

/** The public names without a doc comment, each with its file. */
export const undocumented = (entries) =>
  [...new Set(entries.flatMap(({ exports }) => exports))]
    .filter(({ comment }) => !comment.text.trim())
    .map(({ name, module }) => `${name} in src/${module}.ts`);
