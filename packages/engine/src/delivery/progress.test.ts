import { expect, test } from 'vitest';
import { decryptStagingRecord, encryptStagingRecord } from './progress.ts';

const encryptor = { encrypt: (_, text) => btoa(text), decrypt: (_, sealed) => atob(sealed) };

test.each([{ hidden: 'out/.a.part', target: 'out/a' }, {}, null, 'text'])(
  'the staging record %j is read back, encrypted or not',
  (note) => {
    expect([
      decryptStagingRecord(encryptStagingRecord(note, encryptor), encryptor),
      decryptStagingRecord(note, encryptor),
    ]).toEqual([note, note]);
  },
);
