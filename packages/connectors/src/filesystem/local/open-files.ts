import { lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { coalesceCalls } from './coalesce-calls.ts';

const OWNER_WRITE_MODE = 0o200;
const LINKS_PER_YIELD = 500;

/** Processes and descriptors can disappear during the scan, and those of other users are unreadable. */
function ignoreErrors<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}

/**
 * Returns the real paths under `pathPrefix` that local processes have open for writing. Empty except on Linux. `/proc`
 * is in memory, so the calls are synchronous, and do not queue behind disk I/O in the thread pool.
 */
export const listOpenForWriting = coalesceCalls(async (pathPrefix) => {
  const paths = new Set<string>();
  if (process.platform !== 'linux') return paths;
  const listNames = (directory: string): string[] => ignoreErrors(() => readdirSync(directory)) ?? [];
  let linkCount = 0;
  for (const pid of listNames('/proc').filter((name) => /^\d+$/.test(name))) {
    for (const descriptor of listNames(`/proc/${pid}/fd`)) {
      if (++linkCount % LINKS_PER_YIELD === 0) await yieldToEventLoop();
      const link = `/proc/${pid}/fd/${descriptor}`;
      const path = ignoreErrors(() => readlinkSync(link));
      // The link's own mode says how the file was opened.
      if (path?.startsWith(pathPrefix) && (ignoreErrors(() => lstatSync(link).mode) ?? 0) & OWNER_WRITE_MODE)
        paths.add(path);
    }
  }
  return paths;
});
