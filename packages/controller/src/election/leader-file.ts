import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { ErrorState, type Log } from '@yardmaster/node';
import { getErrorMessage } from '@yardmaster/protocol';

/** Identifies the leader to external scripts. It contains the lease's expiry, since a node that is killed cannot remove it. */
export class LeaderFile {
  #errorState: ErrorState;
  #writing: Promise<void> = Promise.resolve();
  private readonly path: string | undefined;

  constructor(path: string | undefined, log: Log) {
    this.path = path;
    this.#errorState = new ErrorState(log, 'the leader file can be written again');
  }

  writeExpiry(expiresAt: number): void {
    void this.#change(async (path) => {
      const tempPath = join(dirname(path), `.${basename(path)}.${process.pid}`);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(tempPath, `${new Date(expiresAt).toISOString()}\n`);
      await rename(tempPath, path);
    });
  }

  remove(): Promise<void> {
    return this.#change((path) => rm(path, { force: true }));
  }

  #change(operation: (path: string) => Promise<void>): Promise<void> {
    const { path } = this;
    if (path === undefined) return this.#writing;
    return (this.#writing = this.#writing
      .then(() => operation(path))
      .then(
        () => this.#errorState.clear(),
        (error: unknown) => this.#errorState.set(`cannot keep the leader file: ${getErrorMessage(error)}`),
      ));
  }
}
