import { type Browser, chromium } from 'playwright-core';
import { pathOf } from '../../scripts/programs.mjs';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--js-flags=--expose-gc',
];

/** Chromium, headless, with nothing of its own to fetch. */
export const launchBrowser = (...flags: string[]): Promise<Browser> =>
  chromium.launch({ executablePath: pathOf('chromium'), args: [...FLAGS, ...flags] });
