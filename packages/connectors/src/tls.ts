import type { ConnectionOptions } from 'node:tls';
import { z } from 'zod';

export const tlsOptions = z.strictObject({
  ca: z.string().optional().describe('Certificates to trust instead of the public authorities, as PEM text.'),
  cert: z.string().optional().describe('A client certificate, as PEM text.'),
  key: z.string().optional().describe("The client certificate's private key, as PEM text."),
  passphrase: z.string().optional().describe('The passphrase of `key`.'),
  verify: z.boolean().default(true).describe("Whether the server's certificate must be trusted and name its host."),
});

export type TlsOptions = z.output<typeof tlsOptions>;

export function toTlsSettings(
  options: TlsOptions | undefined,
): Pick<ConnectionOptions, 'passphrase' | 'rejectUnauthorized'> & { ca?: string; cert?: string; key?: string } {
  const { verify = true, ...identity } = options ?? {};
  return { ...identity, rejectUnauthorized: verify };
}
