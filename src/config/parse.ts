import { isPair, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { AMBIGUOUS_NUMBER } from '../commands/settings/scalars.js';
import { ConfigError } from '../commands/settings/shape.js';

/** A string, which is kept, or a comment. */
const JSON_COMMENT = /("(?:[^"\\\n]|\\.)*"?)|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;
/** Where 1.618 cannot be meant as 1618: a backoff's factor, and the user's own data. */
const NO_THOUSANDS = /^(factor|result)$/;

const blank = (text: string): string => text.replace(/./g, ' ');

/** Lines and columns stay where they were. */
function tidy(text: string, isJson: boolean): string {
  // Text copied from a web page is indented with no-break spaces.
  const plain = text.replace(/\r\n?/g, '\n').replace(/(?<=^|:)[ \u00a0]+/gm, blank);
  return isJson ? plain.replace(JSON_COMMENT, (found, string) => string ?? blank(found)) : plain;
}

/** JSON is YAML too, so one parser reads both, and finds a key that JSON.parse would silently let repeat. */
export function parseText(text: string, owner: string): unknown {
  const lineCounter = new LineCounter();
  const refuse = (offset: number, problem: string): never => {
    const { line, col } = lineCounter.linePos(offset);
    throw new ConfigError(`${owner}: line ${line}, column ${col}: ${problem}`);
  };
  const source = tidy(text, /\.jsonc?$/i.test(owner) || /^\s*\/[/*]/.test(text));
  // The parser's own search for repeated keys is quadratic, and this runs on a live event loop.
  const document = parseDocument(source, {
    lineCounter,
    merge: true,
    stringKeys: true,
    uniqueKeys: false,
    prettyErrors: false,
  });
  const [error] = [...document.errors, ...document.warnings];
  if (error)
    refuse(error.pos[0], error.code === 'MULTIPLE_DOCS' ? 'a second document begins here; keep one' : error.message);

  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) refuse(key.range?.[0] ?? 0, `${String(key.value)} is given twice`);
        seen.add(key.value);
      }
    },
    Scalar(_, scalar, parents) {
      if (typeof scalar.value !== 'number' || !AMBIGUOUS_NUMBER.test(scalar.source ?? '')) return;
      // Left as text, it is refused with its path like any other bad value.
      if (!parents.some((parent) => isPair(parent) && NO_THOUSANDS.test(String(parent.key))))
        scalar.value = scalar.source;
    },
  });
  try {
    return document.toJS() ?? undefined;
  } catch (cause) {
    throw new ConfigError(`${owner}: ${(cause as Error).message}`, '', { cause });
  }
}
