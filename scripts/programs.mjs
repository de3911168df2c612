// Finds the programs that the tests run, and installs those that are missing with the system's package manager.
import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, resolve } from 'node:path';

const PROGRAMS = {
  redis: {
    variable: 'REDIS_SERVER',
    names: ['redis-server', 'valkey-server'],
    packages: { 'apt-get': 'redis-server', dnf: 'valkey', pacman: 'valkey', apk: 'redis', brew: 'redis' },
  },
  chromium: {
    variable: 'CHROMIUM',
    names: [
      'google-chrome',
      'chromium',
      'chromium-browser',
      '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
    ],
    packages: { 'apt-get': 'chromium', dnf: 'chromium', pacman: 'chromium', apk: 'chromium', brew: 'google-chrome' },
  },
  promtool: {
    variable: 'PROMTOOL',
    names: ['promtool'],
    packages: {
      'apt-get': 'prometheus',
      dnf: 'prometheus',
      pacman: 'prometheus',
      apk: 'prometheus',
      brew: 'prometheus',
    },
  },
};

const INSTALL = {
  'apt-get': [
    ['update', '-qq'],
    ['install', '-qq', '-y', '--no-install-recommends'],
  ],
  dnf: [['install', '-y']],
  pacman: [['-S', '--needed', '--noconfirm']],
  apk: [['add']],
  brew: [['install']],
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

function find(program) {
  const { variable, names } = PROGRAMS[program];
  return (process.env[variable] ? [process.env[variable]] : names).map(which).find(Boolean);
}

export function pathOf(program) {
  const path = find(program);
  if (!path)
    throw new Error(`${program} was not found. Run npm test to install it, or set ${PROGRAMS[program].variable}`);
  return path;
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

export function installMissing(programs) {
  const missing = programs.filter((program) => !find(program));
  if (missing.length === 0) return;
  const variables = missing.map((program) => PROGRAMS[program].variable);
  const misset = variables.find((variable) => process.env[variable]);
  if (misset) fail(`${misset} is set to ${process.env[misset]}, which is not a program.`);
  const otherwise = `If they are installed elsewhere, set ${variables.join(', ')} to their paths.`;
  const manager = Object.keys(INSTALL).find(which);
  if (!manager) fail(`Not found: ${missing.join(', ')}, and no known package manager either. ${otherwise}`);

  const sudo = manager !== 'brew' && process.getuid?.() !== 0 ? ['sudo'] : [];
  const packages = missing.map((program) => PROGRAMS[program].packages[manager]);
  const steps = INSTALL[manager].map((args, index, all) => [
    ...sudo,
    manager,
    ...args,
    ...(index === all.length - 1 ? packages : []),
  ]);
  const command = steps.map((step) => step.join(' ')).join(' && ');
  console.log(`Not found: ${missing.join(', ')}. Installing with: ${command}`);
  for (const [program, ...args] of steps) {
    // Without a terminal nobody can type a password, so sudo must not wait for one.
    const flags = program === 'sudo' && !process.stdin.isTTY ? ['-n'] : [];
    spawnSync(program, [...flags, ...args], {
      stdio: 'inherit',
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
    });
  }
  if (!missing.every(find)) fail(`That did not work. Run this yourself:\n\n  ${command}\n\n${otherwise}`);
}
