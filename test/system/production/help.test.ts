import { expect, test } from 'vitest';
import { repository, runYardmaster } from '../../support/command.ts';

/** Resolves with the help text of a command and all its subcommands, by command path. */
async function collectHelp(words: string[]): Promise<[string, string][]> {
  const { code, stdout } = await runYardmaster(repository, [...words, '--help'].join(' '));
  expect(code, words.join(' ')).toBe(0);
  const listed = /^Commands:\n(.*?)\n\n/ms.exec(`${stdout}\n\n`)?.[1] ?? '';
  const names = [...listed.matchAll(/^ {2}([\w-]+)/gm)].map(([, name]) => name).filter((name) => name !== 'help');
  const below = [];
  while (names.length > 0)
    below.push(...(await Promise.all(names.splice(0, 2).map((name) => collectHelp([...words, name])))));
  return [[words.join(' '), stdout], ...below.flat()];
}

test('every command has a description and examples, which use only options that it has', async () => {
  const helps = await collectHelp([]);
  expect(helps.map(([command]) => command)).toEqual(expect.arrayContaining(['doctor', 'jobs list', 'tables rollback']));
  const faults = [];
  for (const [command, help] of helps) {
    const [usage, examples = ''] = help.split('\nExamples:\n');
    if (!/^Usage: .*\n\n(?!Options|Arguments)\w/.test(usage)) faults.push(`${command} has no description`);
    if (!/^ +yardmaster /m.test(examples)) faults.push(`${command} has no examples`);
    if (usage.includes('\nCommands:\n')) continue;
    for (const [option] of examples.replace(/ \| .*/g, '').matchAll(/(?<= )--?[a-z][\w-]*/g))
      if (!new RegExp(`^ {2}(-\\w, )?${option}[ ,]`, 'm').test(usage)) faults.push(`${command} has no ${option}`);
  }
  expect(faults).toEqual([]);
}, 400_000);
