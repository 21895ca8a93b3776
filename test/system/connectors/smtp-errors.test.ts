import { expect, test } from 'vitest';
import { toSmtpTargetError } from '../../../packages/connectors/src/mail/smtp-connection.ts';

test.each([
  ['452 4.3.1 Insufficient system storage', true],
  ['452 4.2.2 The mailbox is over quota', false],
])('the reply "%s" is an outage: %s', (reply, isOutage) => {
  const error = Object.assign(new Error(reply), { code: 'EENVELOPE', responseCode: 452 });
  expect(toSmtpTargetError('smtp://mail', error).advice).toMatchObject({
    down: isOutage,
    full: isOutage,
    permanent: false,
  });
});
