// Finds the programs that the tests run, and fetches those that are missing into the project's cache.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, mkdirSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, relative, resolve } from 'node:path';
import { CACHE, DOWNLOADS, SOURCES } from './sources.mjs';

const PROGRAMS = {
  redis: {
    title: 'Redis 7 or later',
    variable: 'REDIS_SERVER',
    names: ['redis-server', 'valkey-server'],
    version: /v=([7-9]|\d\d+)\./,
    deb: { packages: ['redis-server', 'redis-tools'], path: 'usr/bin/redis-server' },
    conda: 'redis-server',
    system: { brew: 'redis', dnf: 'valkey', pacman: 'valkey', apk: 'redis' },
  },
  postgres: {
    title: 'PostgreSQL 13 or later',
    variable: 'POSTGRES',
    // Homebrew keeps it off the PATH.
    names: ['postgres', '/opt/homebrew/opt/postgresql@17/bin/postgres', '/usr/local/opt/postgresql@17/bin/postgres'],
    version: /\(PostgreSQL\) (1[3-9]|[2-9]\d)/,
    companions: ['initdb'],
    deb: {
      packages: ['postgresql-{version}'],
      versionOf: 'postgresql',
      path: 'usr/lib/postgresql/{version}/bin/postgres',
    },
    conda: 'postgresql',
    system: { brew: 'postgresql@17', dnf: 'postgresql-server', pacman: 'postgresql', apk: 'postgresql' },
  },
  chromium: {
    title: 'Chromium',
    variable: 'CHROMIUM',
    names: [
      'google-chrome',
      'chromium',
      'chromium-browser',
      '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
    ],
    deb: {
      packages: ['chromium-headless-shell', 'chromium-common', 'fonts-dejavu-core'],
      path: 'usr/lib/chromium/chromium-headless-shell',
    },
    playwright: 'chromium-headless-shell',
    system: { dnf: 'chromium', pacman: 'chromium', apk: 'chromium' },
  },
  promtool: {
    title: 'promtool',
    variable: 'PROMTOOL',
    names: ['promtool'],
    deb: { packages: ['prometheus'], path: 'usr/bin/promtool' },
    // conda-forge's prometheus comes without promtool.
    system: { brew: 'prometheus', dnf: 'prometheus', pacman: 'prometheus', apk: 'prometheus' },
  },
  nginx: {
    title: 'nginx',
    variable: 'NGINX',
    names: ['nginx'],
    versionFlag: '-v',
    deb: { packages: ['nginx'], path: 'usr/sbin/nginx' },
    conda: 'nginx',
    system: { brew: 'nginx', dnf: 'nginx', pacman: 'nginx', apk: 'nginx' },
  },
};

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const which = (name) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => resolve(folder, name))
    .find(isExecutable);

/** Why the file will not do, if it will not: it may be too old, lack a library, or be a stub that asks for a snap. */
function faultOf(path, { title, version = /\d/, versionFlag = '--version' }) {
  const { status, error, stdout, stderr } = spawnSync(path, [versionFlag], { encoding: 'utf8' });
  if (status === 0 && version.test(stdout + stderr)) return undefined;
  return `This is not a working ${title}: ${error?.message ?? (stdout + stderr).trim()}`;
}

const folderOf = (name) => join(CACHE, 'programs', name);
const launcherOf = (name) => join(folderOf(name), 'launch');
const found = {};

function find(name) {
  const program = PROGRAMS[name];
  const chosen = process.env[program.variable];
  const candidates = chosen ? [chosen] : [...program.names, launcherOf(name)];
  found[name] ??= candidates.map(which).find((path) => path && !faultOf(path, program));
  return found[name];
}

export function pathOf(name) {
  const { title, variable } = PROGRAMS[name];
  if (!find(name)) throw new Error(`${title} was not found. Run npm test to fetch it, or set ${variable}`);
  return find(name);
}

/** One of a program's `companions`, which lie beside it or beside its launcher. */
export const companionOf = (path, companion) => join(dirname(realpathSync(path)), companion);

/** Only the launcher is ever looked for. It appears last and at once, so an interrupted fetch counts as none. */
function writeLauncher(name, { path, env = {} }) {
  const quoted = (...paths) => `"${paths.map((each) => `\${0%/*}/${relative(folderOf(name), each)}`).join(':')}"`;
  const exports = Object.entries(env).map(([variable, paths]) => `export ${variable}=${quoted(...paths)}\n`);
  const draft = `${launcherOf(name)}.draft`;
  const write = (file, target) =>
    writeFileSync(file, `#!/bin/sh\n${exports.join('')}exec ${quoted(target)} "$@"\n`, { mode: 0o755 });
  for (const each of PROGRAMS[name].companions ?? []) write(join(folderOf(name), each), join(dirname(path), each));
  write(draft, path);
  const fault = faultOf(draft, PROGRAMS[name]);
  if (fault) throw new Error(fault);
  renameSync(draft, launcherOf(name));
}

const remove = (path) => rmSync(path, { recursive: true, force: true });
const sourcesOf = (name) => SOURCES.filter(({ tool, offers }) => offers(PROGRAMS[name]) && which(tool));

function fetchProgram(name) {
  for (const source of sourcesOf(name)) {
    console.log(`Fetching ${source.offers(PROGRAMS[name])}`);
    try {
      remove(launcherOf(name));
      remove(folderOf(name));
      mkdirSync(join(CACHE, 'programs'), { recursive: true });
      const fetched = source.fetch(PROGRAMS[name], folderOf(name));
      if (fetched) writeLauncher(name, fetched);
      if (find(name)) return;
    } catch (error) {
      console.error(error.message);
      remove(folderOf(name));
    }
  }
}

function fail(lines) {
  console.error(lines.join('\n'));
  process.exit(1);
}

function adviceFor(name) {
  const { title, variable, conda } = PROGRAMS[name];
  const helper = conda && !which('micromamba') ? ' With micromamba on the PATH, it is fetched from conda-forge.' : '';
  return `${title} cannot be fetched here. Install it, and put it on the PATH or set ${variable} to its path.${helper}`;
}

export function fetchMissing(names) {
  const missing = names.filter((name) => !find(name));
  if (missing.length === 0) return;
  for (const program of missing.map((name) => PROGRAMS[name])) {
    const chosen = process.env[program.variable];
    if (chosen) fail([`${program.variable} is set to ${chosen}.`, faultOf(chosen, program)]);
  }
  const hopeless = missing.filter((name) => sourcesOf(name).length === 0);
  if (hopeless.length > 0) fail(hopeless.map(adviceFor));

  console.log(`These programs are missing, and will be fetched into ${join(CACHE, 'programs')}:`);
  for (const name of missing) {
    const offers = sourcesOf(name).map(({ offers }) => offers(PROGRAMS[name]));
    console.log(`  ${PROGRAMS[name].title}: ${offers.join('; failing that, ')}`);
  }
  remove(DOWNLOADS);
  missing.forEach(fetchProgram);
  remove(DOWNLOADS);
  if (!missing.every(find)) fail(missing.filter((name) => !find(name)).map(adviceFor));
}
