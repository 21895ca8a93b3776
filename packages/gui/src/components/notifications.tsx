import { CloseButton } from '@mantine/core';
import { type ReactNode, useSyncExternalStore } from 'react';
import { Callout, type Severity } from './status.tsx';

const AUTO_CLOSE_MS = 5000;

let notification: { severity: Severity; text: string } | undefined;
let timer: number | undefined;
const changes = new EventTarget();

function setNotification(next: typeof notification): void {
  clearTimeout(timer);
  notification = next;
  changes.dispatchEvent(new Event('change'));
}

/** Shows a notification. An error stays until it is closed. */
export function notify(severity: Severity, text: string): void {
  setNotification({ severity, text });
  if (severity !== 'error') timer = window.setTimeout(() => setNotification(undefined), AUTO_CLOSE_MS);
}

function subscribe(listener: () => void): () => void {
  changes.addEventListener('change', listener);
  return () => changes.removeEventListener('change', listener);
}

export function Notifications(): ReactNode {
  const current = useSyncExternalStore(subscribe, () => notification);
  return (
    <div className="notifications" aria-live="polite">
      {current && (
        <Callout
          severity={current.severity}
          actions={<CloseButton size="sm" aria-label="Close" onClick={() => setNotification(undefined)} />}
        >
          {current.text}
        </Callout>
      )}
    </div>
  );
}
