// Reads the samples and links of the Markdown pages. A page may use these conventions:
//
//   <!-- given … -->   directly before a `ts` block: hidden lines put before the sample
//   <!-- then … -->    directly after it: hidden lines put after the sample
//   ```yaml file=name  a file written beside every sample of the page; a `.ts` one is compiled but not run
//   ```ts excerpt      only in the generated reference: text from the declarations, which is no program
//   // => value        after `console.log(…)`: text that the output must hold, in order

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';

export interface Located {
  /** From 1, in the page. */
  readonly line: number;
  readonly text: string;
}

export interface Sample {
  /** Of the opening fence. */
  readonly line: number;
  /** Padded so that each line has the number it has in the page, which makes compiler errors point there. */
  readonly source: string;
  readonly expected: readonly Located[];
}

export interface SideFile {
  readonly name: string;
  readonly content: string;
  /** The page's line number of a line of the file, less its own. */
  readonly offset: number;
}

export interface Page {
  /** From the root of the checkout, with forward slashes. */
  readonly path: string;
  readonly samples: readonly Sample[];
  readonly files: readonly SideFile[];
  /** Relative links, as written. */
  readonly links: readonly Located[];
  readonly anchors: ReadonlySet<string>;
}

/** A fenced block or an HTML comment, or else one line of prose. */
interface Part {
  readonly kind: 'block' | 'comment' | 'prose';
  readonly line: number;
  /** A block's info string, or a comment's first word. */
  readonly label: string;
  readonly body: readonly Located[];
}

export function readPages(root: string): Page[] {
  const docs = join(root, 'docs');
  const top = readdirSync(root).filter((name) => /^(README.*|CONTRIBUTING)\.md$/.test(name));
  const nested = existsSync(docs) ? readdirSync(docs, { recursive: true, encoding: 'utf8' }) : [];
  return [...top, ...nested.filter((name) => name.endsWith('.md')).map((name) => `docs/${name.replaceAll(sep, '/')}`)]
    .sort()
    .map((path) => parsePage(path, readFileSync(join(root, path), 'utf8')));
}

/** @throws {Error} If the page misuses a convention, since a check that is silently dropped proves nothing. */
export function parsePage(path: string, markdown: string): Page {
  const parts = split(path, markdown);
  const samples: Sample[] = [];
  const files: SideFile[] = [];

  for (const [index, part] of parts.entries()) {
    const [before, after] = [parts[index - 1], parts[index + 1]];
    const name = fileNameOf(part);
    if (name) {
      if (posix.normalize(name).startsWith('..') || posix.isAbsolute(name) || files.some((f) => f.name === name)) {
        throw new Error(`${path}:${part.line}: file=${name} must be a relative name, used once in the page`);
      }
      files.push({ name, content: part.body.map(({ text }) => `${text}\n`).join(''), offset: part.line });
    } else if (part.label === 'ts excerpt') {
      if (!path.startsWith('docs/reference/')) throw new Error(`${path}:${part.line}: only the reference has excerpts`);
    } else if (isSample(part)) {
      const lines = [...hidden(before, 'given'), ...part.body, ...hidden(after, 'then')];
      samples.push({ line: part.line, source: inPlace(lines), expected: expectations(path, lines) });
    } else if ((isHidden(part, 'given') && !isSample(after)) || (isHidden(part, 'then') && !isSample(before))) {
      throw new Error(`${path}:${part.line}: this "${part.label}" comment does not adjoin a ts sample`);
    }
  }

  const prose = parts.filter(({ kind }) => kind === 'prose').flatMap(({ body }) => body);
  return { path, samples, files, links: prose.flatMap(linksIn), anchors: anchorsIn(prose) };
}

/** The first expectation that the output does not meet. White space is collapsed, and `1` does not match `10`. */
export function firstMissing(expected: readonly Located[], output: string): Located | undefined {
  const collapse = (text: string): string => text.replace(/\s+/g, ' ');
  let rest = collapse(output);
  for (const expectation of expected) {
    const text = collapse(expectation.text);
    const literal = text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
    const found = new RegExp(`${/^\w/.test(text) ? '\\b' : ''}${literal}${/\w$/.test(text) ? '\\b' : ''}`).exec(rest);
    if (!found) return expectation;
    rest = rest.slice(found.index + text.length);
  }
  return undefined;
}

function split(path: string, markdown: string): Part[] {
  const lines = markdown.split(/\r?\n/).map((text, index): Located => ({ line: index + 1, text }));
  const parts: Part[] = [];
  const find = (from: number, opener: Located, closes: (text: string) => boolean): number => {
    const end = lines.findIndex(({ text }, index) => index >= from && closes(text));
    if (end < 0) throw new Error(`${path}:${opener.line}: never closed`);
    return end;
  };

  for (let at = 0; at < lines.length; at++) {
    const first = lines[at] as Located;
    const [, indent = '', fence, info = ''] = /^( *)(`{3,}|~{3,})([^`]*)$/.exec(first.text) ?? [];
    const comment = /^\s*<!--\s*(\w*)/.exec(first.text);
    if (fence) {
      const end = find(at + 1, first, (text) => new RegExp(`^ *${fence}+ *$`).test(text));
      const margin = new RegExp(`^ {0,${indent.length}}`);
      const body = lines.slice(at + 1, end).map(({ line, text }) => ({ line, text: text.replace(margin, '') }));
      parts.push({ kind: 'block', line: first.line, label: info.trim(), body });
      at = end;
    } else if (comment) {
      const end = find(at, first, (text) => text.includes('-->'));
      const body = lines.slice(at, end + 1).map(({ line, text }) => ({
        line,
        text: text.slice(line === first.line ? comment[0].length : 0).replace(/-->.*/, ''),
      }));
      parts.push({ kind: 'comment', line: first.line, label: comment[1] ?? '', body });
      at = end;
    } else if (first.text.trim()) parts.push({ kind: 'prose', line: first.line, label: '', body: [first] });
  }
  return parts;
}

function fileNameOf(part: Part): string | undefined {
  return part.kind === 'block' ? /(?:^|\s)file=(\S+)/.exec(part.label)?.[1] : undefined;
}

function isSample(part: Part | undefined): boolean {
  return part?.kind === 'block' && /^(ts|typescript)(\s|$)/.test(part.label) && !fileNameOf(part);
}

function isHidden(part: Part | undefined, label: 'given' | 'then'): boolean {
  return part?.kind === 'comment' && part.label === label;
}

function hidden(part: Part | undefined, label: 'given' | 'then'): readonly Located[] {
  return part && isHidden(part, label) ? part.body : [];
}

function inPlace(lines: readonly Located[]): string {
  const placed: string[] = [];
  for (const { line, text } of lines) placed[line - 1] = text;
  return `${placed.join('\n')}\n`;
}

function expectations(path: string, lines: readonly Located[]): Located[] {
  return lines.flatMap(({ line, text }) => {
    const value = /\/\/ => (.+)$/.exec(text)?.[1]?.trim();
    if (!value) return [];
    if (!text.includes('console.log(')) throw new Error(`${path}:${line}: "// =>" must follow a console.log(…)`);
    return [{ line, text: value }];
  });
}

function linksIn({ line, text }: Located): Located[] {
  const inline = /\]\(<?([^)\s>]+)/;
  const reference = /^\s*\[[^\]^]+\]:\s*<?([^\s>]+)/;
  const html = /\b(?:href|src)="([^"]+)"/;
  const anyLink = new RegExp([inline, reference, html].map(({ source }) => source).join('|'), 'g');
  return [...text.replace(/`[^`]*`/g, 'code').matchAll(anyLink)]
    .map((match) => ({ line, text: match[1] ?? match[2] ?? match[3] ?? '' }))
    .filter((link) => !/^([a-z][a-z\d+.-]*:|\/\/)/i.test(link.text));
}

/** The names that GitHub gives the headings. */
function anchorsIn(prose: readonly Located[]): Set<string> {
  const anchors = new Set<string>();
  for (const { text } of prose) {
    const heading = /^#+ +(.*)/.exec(text)?.[1]?.replace(/\]\([^)]*\)/g, '');
    if (!heading) continue;
    const slug = heading
      .trim()
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}
