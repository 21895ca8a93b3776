import { fstatSync, writeFileSync } from 'node:fs';

/** Makes every failed or incomplete write to standard output end the command with exit code 1. */
export function failOnOutputErrors(): void {
  const { stdout } = process;
  // Node's file stream ignores a short write, which is how a full disk is first reported.
  if (fstatSync(stdout.fd).isFile()) {
    stdout._write = (chunk: Buffer, _encoding, callback) => {
      try {
        writeFileSync(stdout.fd, chunk);
      } catch (error) {
        return callback(error as Error);
      }
      callback();
    };
  }
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may close the pipe early.
    if (error.code === 'EPIPE') process.exit();
    console.error(`yardmaster: cannot write to standard output: ${error.message}`);
    process.exit(1);
  });
}
