import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '@yardmaster/protocol';
import { ErrorState, type Log } from '../log.ts';
import type { Settings } from '../config/settings.ts';

/** Resolves with the failure message, or with `undefined` if `url` responds with 2xx or 3xx. */
function probeApplication(
  url: string,
  { checkConnectTimeout, checkReadTimeout }: Settings,
): Promise<string | undefined> {
  return new Promise((resolve) => {
    // No keep-alive: a reused connection would hide that the application accepts no new ones.
    const request = (/^https/i.test(url) ? httpsRequest : httpRequest)(url, { agent: false });
    const finish = (failure?: string): void => {
      clearTimeout(timer);
      request.destroy();
      resolve(failure);
    };
    let timer = setTimeout(finish, checkConnectTimeout, `no connection within ${checkConnectTimeout} ms`);
    request.on('socket', (socket) =>
      socket.once('connect', () => {
        clearTimeout(timer);
        timer = setTimeout(finish, checkReadTimeout, `no answer within ${checkReadTimeout} ms`);
      }),
    );
    request.on('response', ({ statusCode }) => finish(statusCode! < 400 ? undefined : `it answers ${statusCode}`));
    request.on('error', (error) => finish(getErrorMessage(error))).end();
  });
}

/** Polls the application at `checkUrl`. While it is down, this node neither leads nor accepts jobs. */
export class ApplicationCheck {
  readonly errorState: ErrorState;
  #closed = false;
  readonly #settings: Settings;

  constructor(settings: Settings, log: Log) {
    this.#settings = settings;
    this.errorState = new ErrorState(log, 'the application is up');
  }

  get isDown(): boolean {
    return this.errorState.message !== null;
  }

  /** Resolves after the first probe, which sets the initial state regardless of `checkRise` and `checkFall`. */
  async start(onChange: () => void): Promise<void> {
    const { checkUrl } = this.#settings;
    if (checkUrl === undefined) return;
    this.#setResult(await probeApplication(checkUrl, this.#settings));
    void this.#pollApplication(checkUrl, onChange);
  }

  close(): void {
    this.#closed = true;
  }

  async #pollApplication(url: string, onChange: () => void): Promise<void> {
    const { checkInterval, checkRise, checkFall } = this.#settings;
    for (let opposingResultCount = 0; ;) {
      await sleep(checkInterval);
      if (this.#closed) return;
      const failure = await probeApplication(url, this.#settings);
      opposingResultCount = (failure !== undefined) === this.isDown ? 0 : opposingResultCount + 1;
      if (opposingResultCount < (this.isDown ? checkRise : checkFall)) continue;
      opposingResultCount = 0;
      this.#setResult(failure);
      onChange();
    }
  }

  #setResult(failure: string | undefined): void {
    if (failure === undefined) this.errorState.clear();
    else this.errorState.set(`the application is down: ${failure}`);
  }
}
