import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';

const FOLDER = new URL('../../.cache/', import.meta.url);
const FILE = new URL('shop-token', FOLDER);

/** The same in every run of this checkout, so that a page that is open keeps its controls over a restart. */
export function keptToken(): string {
  const token = randomBytes(12).toString('hex');
  try {
    mkdirSync(FOLDER, { recursive: true });
    writeFileSync(FILE, token, { flag: 'wx', mode: 0o600 });
    return token;
  } catch (error) {
    // In a checkout that cannot be written to, each run has its own.
    return ((error as NodeJS.ErrnoException).code === 'EEXIST' && readFileSync(FILE, 'utf8').trim()) || token;
  }
}
