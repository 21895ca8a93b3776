import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createDirectoryWithFiles, repository } from '../../support/command.ts';
import { createEnvironment, PROGRAM } from '../../support/node-process.ts';

const FIRST_WORKER = 'http://127.0.0.1:8081';
const NPX = `npx() { [ "$1" = yardmaster ] && shift && "${process.execPath}" "${PROGRAM}" "$@"; }`;

/** Runs `script` in a shell. The only difference from the page is that nodes use free ports. */
function runShell(cwd: string, script: string) {
  const env = createEnvironment({ httpPort: 0, messagePort: 0, drainGrace: '0s' });
  const child = spawn('sh', ['-ec', `${NPX}\n${script}`], { cwd, env, detached: true });
  const terminal = { output: '', isOpen: true, exited: once(child, 'close') };
  void terminal.exited.then(() => (terminal.isOpen = false));
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (terminal.output += text));
  onTestFinished(async () => {
    if (terminal.isOpen) process.kill(-child.pid!, 'SIGKILL');
    await terminal.exited;
  });
  return terminal;
}

/** Each line of `block` must appear complete and in order. `…` is a wildcard. */
function createOutputPattern(block: string) {
  const lines = block
    .trimEnd()
    .replace(/[.*+?^${}()|[\]\\]/g, '\\$&')
    .replaceAll('…', '.*')
    .split('\n');
  return new RegExp(lines.map((line) => `^${line}$`).join('[^]*'), 'm');
}

test('the tutorial does what it says', async () => {
  const page = readFileSync(join(repository, 'docs/getting-started/tutorial.md'), 'utf8');
  const directory = await createDirectoryWithFiles({});
  let [worker, output, compared] = ['', '', 0];
  for (const [, prose, language, block] of page.matchAll(/(.*?)^```(\w+)\n(.*?)^```/gms)) {
    if (language === 'text') {
      expect(output).toMatch(createOutputPattern(block));
      compared++;
    } else if (language !== 'sh') {
      writeFileSync(join(directory, /Save this as `(.+?)`/.exec(prose)![1]), block);
    } else if (prose.includes('Open a second terminal')) {
      const second = runShell(directory, block);
      await expect.poll(() => second.output, { timeout: 120_000 }).toContain('Ctrl-C stops it');
      worker = /HTTP agents +(\S+)/.exec(second.output)![1];
    } else {
      const first = runShell(directory, block.replaceAll(FIRST_WORKER, worker));
      const [code] = await first.exited;
      ({ output } = first);
      expect(code, `${block}\n${output}`).toBe(Number(/exits with (\d):/.exec(prose)?.[1] ?? 0));
    }
  }
  expect(compared).toBe(page.match(/^```text/gm)!.length);
}, 400_000);
