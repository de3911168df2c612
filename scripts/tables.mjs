// Writes the generated parts of the manual afresh: the tables of options, and the reference.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { withTables } from './options.mjs';
import { FOLDER, referencePages, undocumented } from './reference/pages.mjs';
import { readApi } from './reference/read.mjs';

for (const name of readdirSync('docs', { recursive: true }).filter((each) => each.endsWith('.md')))
  writeFileSync(`docs/${name}`, withTables(`docs/${name}`));

const entries = readApi();
const pages = referencePages(entries);
rmSync(FOLDER, { recursive: true, force: true });
mkdirSync(FOLDER);
for (const [path, text] of pages) writeFileSync(path, text);

for (const name of undocumented(entries)) {
  console.error(`${name} is public, and needs a doc comment`);
  process.exitCode = 1;
}
