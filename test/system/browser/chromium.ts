import { chromium } from 'playwright-core';
import { findProgram } from '../../support/servers.ts';

export const chromiumPath = findProgram('chromium') ?? findProgram('chromium-browser');

export function launch() {
  return chromium.launch({
    executablePath: chromiumPath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
}

/** Runs once before all tests. */
export function setup() {
  if (chromiumPath) return;
  const message = 'There is no "chromium" on PATH. Install it, for example with: apt-get install chromium';
  if (process.env.CI === 'true') throw new Error(message);
  console.warn(`Skipping the browser tests. ${message}`);
}
