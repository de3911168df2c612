// Writes dist/: the same sources as ES modules and as CommonJS, each with its declarations, and a bundle for Node.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { bundle } from './bundle.mjs';
import { embed } from './embed.mjs';
import { stampDefaults } from './options.mjs';

function compile(...flags) {
  const tsc = 'node_modules/typescript/bin/tsc';
  execFileSync(process.execPath, [tsc, '-p', 'tsconfig.build.json', ...flags], { stdio: 'inherit' });
}

rmSync('dist', { recursive: true, force: true });
compile();
compile('--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
embed();
const { configSchema } = await import('../dist/esm/embedded/schema.js');
writeFileSync('dist/schema.json', `${JSON.stringify(configSchema)}\n`);
stampDefaults();
await bundle();
