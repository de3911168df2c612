import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { until } from './support.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs `seawall dashboard`, on a free port unless the arguments name one. */
export function runDashboard(args: string[], env: object = {}, root = ROOT) {
  const child = spawn(process.execPath, [`${root}/dist/esm/cli/bin.js`, 'dashboard', '--port', '0', ...args], {
    env: { PATH: process.env.PATH, ...env },
  });
  const output = { out: '', err: '' };
  child.stdout.on('data', (chunk) => (output.out += chunk));
  child.stderr.on('data', (chunk) => (output.err += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    output,
    ended,
    async url(): Promise<string> {
      await until(() => output.out.includes('Processes:') || child.exitCode !== null);
      const url = /Dashboard: (\S+)/.exec(output.out)?.[1];
      if (!url) throw new Error(output.err);
      return url;
    },
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return ended;
    },
  };
}

export const getJson = async (url: string) => (await fetch(url)).json();
