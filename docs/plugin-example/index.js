import { open } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** @type {import('@yardmaster/engine').Plugin} */
export default ({ z, duration, DataError, Decoder, TargetError }) => ({
  formats: [
    {
      name: 'form',
      description: 'A record is one line of URL-encoded fields.',
      mediaType: 'application/x-www-form-urlencoded',
      extension: 'form',
      readOptions: z.strictObject({}),
      writeOptions: z.strictObject({}),
      reader: () => (context) => {
        const decoder = new Decoder(context.charset);
        let rest = '';
        let linesRead = 0;
        return {
          shape: {},
          push(chunk, last) {
            const lines = (rest + decoder.push(chunk, last)).split(/\r?\n/);
            rest = last ? '' : lines.pop();
            const places = lines
              .map(() => ({ text: `line ${++linesRead}`, line: linesRead }))
              .filter((_, at) => lines[at]);
            const records = lines.filter(Boolean).map((line, at) => {
              if (!line.includes('=')) throw new DataError('there is no "=" in it', places[at]);
              return Object.fromEntries(new URLSearchParams(line));
            });
            return { records, placeOf: (at) => places[at] };
          },
        };
      },
      writer: () => () => ({
        push: (records) => Buffer.from(records.map((record) => `${new URLSearchParams(record).toString()}\n`).join('')),
      }),
    },
  ],

  steps: {
    mask: {
      schema: z.string().describe('Hides all but the last four characters of this field.'),
      fields: 'unknown',
      compile: (field) => ({
        kind: 'each',
        apply: (record) => ({ ...record, [field]: String(record[field]).replace(/.(?=.{4})/gs, '*') }),
      }),
    },
  },

  agents: [
    {
      type: 'sequence',
      description: 'Makes one job for each number, from 1 on.',
      options: z.strictObject({
        upTo: z.int().min(1).describe('The last number.'),
        every: duration.prefault('1s').describe('The pause between two numbers.'),
      }),
      async run({ upTo, every }, context) {
        // The cursor is stored in the job's own commit, so the next leader goes on with the next number.
        for (let n = ((await context.loadCursor()) ?? 0) + 1; !context.signal.aborted; n++) {
          if (n <= upTo) await context.submit({ body: Buffer.from(`n=${n}`), info: { name: `${n}.form` }, cursor: n });
          await sleep(every, undefined, { signal: context.signal }).catch(() => {});
        }
      },
    },
  ],

  responses: [
    {
      type: 'journal',
      description: "Appends one line to a file: the delivery's key, by which a reader spots a repeat, and a label.",
      options: z.strictObject({
        file: z.string().describe('The journal, under the files root.'),
        label: z.string().describe('A template for the label.'),
      }),
      // Data can go into the label alone, where it cannot start a line of its own.
      templates: { label: encodeURIComponent },
      usesFilesRoot: () => true,
      async deliver({ file, label }, delivery) {
        const journal = await open(resolve(delivery.filesRoot, file), 'a').catch((error) => {
          throw new TargetError(error.message, { permanent: error.code === 'EISDIR' });
        });
        await journal
          .appendFile(`${delivery.key} ${String(label)}\n`)
          .then(() => journal.sync())
          .finally(() => journal.close());
        return { note: file };
      },
    },
  ],
});
