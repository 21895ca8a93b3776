import { AuthoringThread } from './authoring-thread.ts';
import type { OrderingKeyCalls } from './ordering-key-main.ts';

/** The thread applies its own timeout to expressions, so only a start on an overloaded machine approaches this. */
const CALL_TIMEOUT_SECONDS = 300;

export function createOrderingKeyThread(): AuthoringThread<OrderingKeyCalls> {
  const main = new URL('./ordering-key-main.ts', import.meta.url);
  return new AuthoringThread({ main, seconds: CALL_TIMEOUT_SECONDS, stays: true });
}
