import { InvalidArgumentError, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand } from '../remote/api-command.ts';

export function addCounters(program: Command): void {
  const counters = program
    .command('counters')
    .description('list and set the counters of EDI control numbers')
    .addHelpText('afterAll', formatExamples('counters', 'counters set "x12 HARBOUR:ZZ to SUNRISE:ZZ" 41000'));
  addApiCommand(counters, 'list', 'list each counter with the last number that it issued', async ({ api, print }) => {
    const page = await api.list('GET /counters', { query: { cursor: undefined } });
    print.printList(page, 'No control number has been used yet.', {
      name: (item) => item.name,
      value: (item) => item.value,
    });
  });
  addApiCommand(
    counters,
    'set <name> <value>',
    'set or create a counter; the next control number is the one after the value',
    async ({ api, print }, name: string, value: string, { force }: { force?: boolean }) => {
      if (!/^\d{1,15}$/.test(value))
        throw new InvalidArgumentError(`value "${value}" is not an integer of 1 to 15 digits.`);
      const request = { json: { value: Number(value) }, query: { force } };
      const counter = await api.call('PUT /counters/:name', { params: { name }, ...request });
      print.printResult(counter, `Set ${name} to ${counter.value}.`);
    },
  ).option('--force', 'lower the counter, although control numbers may then repeat');
}
