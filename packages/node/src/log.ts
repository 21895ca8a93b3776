import { redactText } from '@yardmaster/engine';
import { destination, pino, stdTimeFunctions, type Logger } from 'pino';

export type Log = Logger;

/** JSON lines on standard output, or readable ones if that is a terminal. */
export async function createLog(level: string): Promise<Log> {
  const stream = process.stdout.isTTY
    ? (await import('pino-pretty')).build({
        sync: true,
        singleLine: true,
        ignore: 'pid,node',
        messageFormat: '{node}: {msg}',
      })
    : destination({ sync: true });
  return pino(
    { level, base: { pid: process.pid }, timestamp: stdTimeFunctions.isoTime, hooks: { streamWrite: redactLogLine } },
    stream,
  );
}

/** Redacts the strings of a JSON line, so that it stays JSON. */
function redactLogLine(line: string): string {
  if (redactText(line) === line) return line;
  const redactString = (_key: string, value: unknown): unknown =>
    typeof value === 'string' ? redactText(value) : value;
  return `${JSON.stringify(JSON.parse(line, redactString))}\n`;
}

/** A persistent error condition. It is logged when it is set, changed or cleared, not on every retry. */
export class ErrorState {
  message: string | null = null;
  readonly #log: Log;
  readonly #recoveryMessage: string;

  constructor(log: Log, recoveryMessage: string) {
    this.#log = log;
    this.#recoveryMessage = recoveryMessage;
  }

  set(message: string): void {
    if (message !== this.message) this.#log.error(message);
    this.message = message;
  }

  clear(): void {
    if (this.message !== null) this.#log.info(this.#recoveryMessage);
    this.message = null;
  }
}
