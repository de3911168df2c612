// Bundles what the library carries as text: the script of a worker thread, and the pages' scripts and styles.
// As text it needs no path at run time, so it works from either module format and from a user's bundle.
import { mkdirSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';

function bundle(entry, options) {
  return buildSync({
    entryPoints: [entry],
    bundle: true,
    write: false,
    minify: true,
    legalComments: 'none',
    ...options,
  }).outputFiles[0].text;
}

/** Each module of `src/embedded/`, with the texts that it exports. */
function contents() {
  return {
    thread: {
      THREAD_SCRIPT: `${bundle('src/workers/thread.ts', { format: 'esm', platform: 'node' })}//# sourceURL=seawall-thread.js`,
    },
  };
}

export function embed() {
  const formats = [
    ['src', (name) => `export const ${name}`],
    ['dist/esm', (name) => `export const ${name}`],
    ['dist/cjs', (name) => `exports.${name}`],
  ];
  for (const [module, texts] of Object.entries(contents())) {
    for (const [folder, declare] of formats) {
      const lines = Object.entries(texts).map(([name, text]) => `${declare(name)} = ${JSON.stringify(text)};\n`);
      mkdirSync(`${folder}/embedded`, { recursive: true });
      writeFileSync(`${folder}/embedded/${module}.js`, lines.join(''));
    }
  }
}
