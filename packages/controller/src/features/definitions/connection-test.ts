import { once } from 'node:events';
import type { ConnectionTest } from '@yardmaster/api';
import { connections } from '@yardmaster/connectors';
import { resolveConnectionOptions, redactText, type Library } from '@yardmaster/engine';
import { getErrorMessage } from '@yardmaster/protocol';

const TIMEOUT_SECONDS = 20;

export async function testConnection(library: Library, name: string, source: string): Promise<ConnectionTest> {
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const timeoutResult = once(signal, 'abort').then(() => ({
    ok: false,
    message: `no answer in ${TIMEOUT_SECONDS} seconds`,
  }));
  async function runTest(): Promise<ConnectionTest> {
    try {
      const { type, options } = resolveConnectionOptions(name, { ...library, connections: new Map([[name, source]]) });
      return { ok: true, message: await connections.find((known) => known.type === type)!.test(options, signal) };
    } catch (error) {
      return { ok: false, message: getErrorMessage(error) };
    }
  }
  const { ok, message } = await Promise.race([runTest(), timeoutResult]);
  return { ok, message: redactText(message) };
}
