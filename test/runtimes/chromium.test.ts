import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser } from '../support/browser.js';
import { startServer } from './server.mjs';

async function openPage() {
  const entry = fileURLToPath(new URL('./portable.mjs', import.meta.url));
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    bundle: true,
    platform: 'browser',
    globalName: 'portable',
    write: false,
  });
  const [{ urls, close }, browser] = await Promise.all([startServer(), launchBrowser()]);
  onTestFinished(async () => {
    await browser.close();
    close();
  });
  const page = await browser.newPage();
  const errors: Error[] = [];
  page.on('pageerror', (error) => errors.push(error));
  await page.goto(urls.server);
  await page.addScriptTag({ content: outputFiles[0]?.text });
  return { page, urls, errors };
}

test('the portable entry points bundle for a browser, and pass the traces and the smoke test in Chromium', async () => {
  const { page, urls, errors } = await openPage();
  expect(await page.evaluate(`portable.run(${JSON.stringify(urls)})`)).toEqual({ checks: 143, failures: [] });
  expect(errors).toEqual([]);
});

test('a body that the browser itself is reading is not taken for dropped, and still fails on an abort', async () => {
  const { page, urls } = await openPage();
  expect(await page.evaluate(`portable.readThroughCollections(${JSON.stringify(urls)})`)).toBe('aborted');
});
