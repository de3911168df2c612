import { createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { command, createRegistry } from '../../src/commands/index.js';
import { listen } from '../http/support.js';
import { launchBrowser } from '../support/browser.js';
import { serveDashboard, TOKEN } from './support.js';

/** Not a loopback name, so its pages are no secure context. The browser is told that it is this machine. */
const HOST = 'dashboard.test';

/** Passes an answer on only once it has all of it, as many proxies do. */
const bufferingProxy = (target: string) =>
  createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const passed = request(target + url, { method, headers }, (answer) =>
      buffer(answer).then(
        (body) => outgoing.writeHead(answer.statusCode ?? 502, answer.headers).end(body),
        () => outgoing.destroy(),
      ),
    );
    incoming.pipe(passed.on('error', () => outgoing.destroy()));
  });

test('ten tabs are live and their controls work, over plain HTTP/1.1 and through a proxy that buffers', async () => {
  const registry = createRegistry();
  command({ name: 'pay', registry, run() {} });
  const { url } = await serveDashboard({ registry, token: TOKEN, hosts: [HOST] });
  const { port } = new URL((await listen(bufferingProxy(url))).url);
  const browser = await launchBrowser(
    `--host-resolver-rules=MAP ${HOST} 127.0.0.1`,
    '--no-proxy-server',
    '--process-per-site',
  );
  onTestFinished(() => browser.close());
  // Tabs of one context share its six connections.
  const context = await browser.newContext();
  context.setDefaultTimeout(120_000);
  const tabs = await Promise.all(Array.from({ length: 10 }, () => context.newPage()));
  await Promise.all(tabs.map((tab) => tab.goto(`http://${HOST}:${port}/?token=${TOKEN}#command=pay`)));
  expect(await tabs[0]?.evaluate(() => isSecureContext)).toBe(false);

  const allShow = (state: string) =>
    Promise.all(tabs.map((tab) => tab.locator('main > header .state', { hasText: state }).waitFor()));
  await allShow('Closed');
  await tabs[9]?.getByRole('button', { name: 'Force open', exact: true }).click();
  await allShow('Forced open');
  await tabs[0]?.getByRole('button', { name: 'Force closed', exact: true }).click();
  await allShow('Forced closed');
  expect(registry.snapshot().commands.pay?.state).toBe('forced-closed');
});
