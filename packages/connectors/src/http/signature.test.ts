import { createHmac } from 'node:crypto';
import { afterEach, expect, test, vi } from 'vitest';
import { signatureOptions, verifySignature } from './signature.ts';

afterEach(() => void vi.useRealTimers());

const body = '{ "total" :  "5 €" }\n';
const time = '1614265330';
const sign = (text, encoding = 'hex', hash = 'sha256') =>
  createHmac(hash, 'key')
    .update(text)
    .digest(encoding as 'hex');

const signed = [
  [
    { secret: ['old', 'key'], algorithm: 'sha512', prefix: 's=' },
    { 'x-signature': `s=${sign(body, 'hex', 'sha512')}` },
    body,
  ],
  [{ scheme: 'shopify' }, { 'x-shopify-hmac-sha256': sign(body, 'base64') }, body],
  [
    { scheme: 'slack' },
    { 'x-slack-request-timestamp': time, 'x-slack-signature': `v0=${sign(`v0:${time}:${body}`)}` },
    body,
  ],
  [{ scheme: 'stripe' }, { 'stripe-signature': `t=${time},v1=00,v1=${sign(`${time}.${body}`)}` }, body],
  // The examples that GitHub and Standard Webhooks publish.
  [
    { scheme: 'github', secret: "It's a Secret to Everybody" },
    { 'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17' },
    'Hello, World!',
  ],
  [
    { scheme: 'standard', secret: 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw' },
    {
      'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
      'webhook-timestamp': time,
      'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
    },
    '{"test": 2432232314}',
  ],
] as const;

async function verifyStreamed(options, headers, text) {
  const bytes = [];
  for await (const chunk of verifySignature(
    options,
    headers,
    [...Buffer.from(text)].map((byte) => Uint8Array.of(byte)),
  ))
    bytes.push(...chunk);
  return Buffer.from(bytes).toString();
}

test.each(signed)('checks the raw bytes, buffered or streamed: %o', async (given, headers, text) => {
  vi.setSystemTime(Number(time) * 1000);
  const options = signatureOptions.parse({ secret: 'key', ...given });
  expect(String(verifySignature(options, headers, Buffer.from(text)))).toBe(text);
  expect(await verifyStreamed(options, headers, text)).toBe(text);
  expect(() => verifySignature(options, headers, Buffer.from(`${text} `))).toThrow('does not match');
  await expect(verifyStreamed(options, headers, `${text} `)).rejects.toMatchObject({ status: 401 });
  expect(() => verifySignature(options, {}, [])).toThrow('is not signed');
});

test.each([time, 'soon'])('rejects the timestamp %s', (timestamp) => {
  const options = signatureOptions.parse({ scheme: 'stripe', secret: 'key' });
  const headers = { 'stripe-signature': `t=${timestamp},v1=${sign(`${timestamp}.${body}`)}` };
  expect(() => verifySignature(options, headers, Buffer.from(body))).toThrow('more than 300 seconds');
});
