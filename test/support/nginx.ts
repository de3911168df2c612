import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { pathOf } from '../../scripts/programs.mjs';

const configOf = (port: number, locations: string): string => `
daemon off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
  access_log off;
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
  server { listen 127.0.0.1:${port}; ${locations} }
}`;

/** nginx on loopback, until the test ends. Gives its port. */
export async function startNginx(locations: string): Promise<number> {
  const dir = mkdtempSync(join(tmpdir(), 'seawall-nginx-'));
  // Under root its workers run as another user.
  chmodSync(dir, 0o755);
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  for (let tries = 1; ; tries++) {
    const port = randomInt(10_000, 32_000);
    writeFileSync(join(dir, 'nginx.conf'), configOf(port, locations));
    const child = spawn(pathOf('nginx'), ['-p', dir, '-c', 'nginx.conf', '-e', 'stderr'], {
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const ended = once(child, 'close');
    onTestFinished(async () => void (child.kill() && (await ended)));
    let log = '';
    const started = new Promise((resolve) =>
      child.stderr.on('data', (chunk) => {
        log += chunk;
        if (log.includes('start worker process')) resolve(true);
      }),
    );
    if (await Promise.race([started, ended.then(() => false)])) return port;
    if (tries === 10 || !log.includes('in use')) throw new Error(`nginx did not start:\n${log}`);
  }
}
