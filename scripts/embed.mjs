// Bundles what the library carries as text: the script of a worker thread, and the pages' scripts and styles.
// As text it needs no path at run time, so it works from either module format and from a user's bundle.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { makeSchema } from './schema.mjs';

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

const script = (entry) =>
  bundle(entry, { format: 'iife', target: 'es2022', jsx: 'automatic', jsxImportSource: 'preact' });

/** Each module of `src/embedded/`, with the values that it exports. */
function contents() {
  const thread = bundle('src/commands/workers/thread.ts', { format: 'esm', platform: 'node' });
  return {
    thread: { THREAD_SCRIPT: `${thread}//# sourceURL=seawall-thread.js` },
    dashboard: {
      DASHBOARD_SCRIPT: script('src/tools/ui/dashboard/main.tsx'),
      DASHBOARD_STYLE: bundle('src/tools/ui/dashboard/dashboard.css'),
    },
    report: {
      REPORT_SCRIPT: script('src/tools/ui/report/main.tsx'),
      REPORT_STYLE: bundle('src/tools/ui/report/report.css'),
    },
    schema: { configSchema: makeSchema() },
    version: { VERSION: JSON.parse(readFileSync('package.json', 'utf8')).version },
  };
}

/** The pages and Node's bundle hold copies of these, whose licences ask to go with them. */
function writeNotices() {
  const notices = ['preact/LICENSE', 'uplot/LICENSE', 'fastest-levenshtein/LICENSE.md'].map(
    (file) => `${file.split('/')[0]}\n\n${readFileSync(`node_modules/${file}`, 'utf8')}`,
  );
  writeFileSync('dist/THIRD-PARTY-LICENSES.txt', notices.join('\n\n'));
}

export function embed() {
  writeNotices();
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
  // `seawall/config` exports this one, and the compiler emits nothing for a declaration file.
  for (const format of ['esm', 'cjs']) copyFileSync('src/embedded/schema.d.ts', `dist/${format}/embedded/schema.d.ts`);
}
