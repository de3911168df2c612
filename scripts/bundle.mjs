// Writes dist/node/: the ES modules joined into a few files, which is what Node loads. It takes half a millisecond to
// load each module, however small. Bundlers get dist/esm/, from which they can drop more.
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { transformSync } from 'esbuild';
import { build } from 'rolldown';
import { minifySync } from 'rolldown/utils';

/** To import anything from a CommonJS package, Node first starts a parser for it. */
const INLINED = 'fastest-levenshtein';
/** It finds the script of a worker thread by its own path. */
const IN_PLACE = 'commands/workers/entry.cjs';
/** Everything imports these two, so each is one file with all that it imports. */
const WHOLE = { core: 'index.js', commands: 'commands/index.js' };

/** Rolldown makes each class an expression, and esbuild would give one that names itself another name. */
const withDeclarations = (code) => code.replace(/^var ([\w$]+) = class \1\b/gm, 'class $1');

/**
 * Plain ASCII without indents or long local names loads a quarter sooner. Functions and classes keep their names, and
 * lines stay short enough to be shown in an error.
 */
const compact = {
  name: 'compact',
  renderChunk(code, { fileName }) {
    const mangle = { toplevel: false, keepNames: true };
    const short = minifySync(fileName, withDeclarations(code), { module: true, compress: false, mangle }).code;
    return transformSync(short, { minifyWhitespace: true, lineLimit: 120, target: 'node20.19' }).code;
  },
};

export async function bundle() {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const entries = Object.values(exports).flatMap((target) => target.import?.replace('./dist/esm/', '') ?? []);
  await build({
    input: Object.fromEntries(entries.map((entry) => [entry.replace(/\.js$/, ''), `dist/esm/${entry}`])),
    platform: 'node',
    plugins: [compact],
    resolve: { mainFields: ['module'] },
    preserveEntrySignatures: 'strict',
    external: (id) => id.endsWith('.cjs') || (/^[@\w]/.test(id) && !id.startsWith('dist/') && id !== INLINED),
    output: {
      dir: 'dist/node',
      chunkFileNames: 'shared/[name]-[hash].js',
      minify: false,
      minifyInternalExports: false,
      codeSplitting: {
        groups: Object.entries(WHOLE).map(([name, entry]) => ({
          name,
          test: (id) => id === resolve('dist/esm', entry),
        })),
      },
    },
  });
  copyFileSync(`dist/esm/${IN_PLACE}`, `dist/node/${IN_PLACE}`);
  for (const entry of entries) {
    const types = posix.relative(posix.dirname(`node/${entry}`), `esm/${entry}`);
    writeFileSync(`dist/node/${entry.replace(/\.js$/, '.d.ts')}`, `export * from '${types}';\n`);
  }
}
