import { constants } from 'node:os';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import { TargetError } from '../connector.ts';

/** The `code` of an error that reports a full disk or an exceeded quota, on any file system or server. */
export const STORAGE_FULL = 'ENOSPC';

const STORAGE_FULL_TEXT =
  /no space|(not enough|insufficient|out of) (free )?(disk |storage )?(space|storage)|(disk|file ?system|storage) ?(is )?full|(quota|cap) ?(is |has been |limit )?(exceeded|reached)|exceed\w* .{0,20}quota|over quota/i;

/** The errors of a network share whose server is unreachable. */
const SHARE_UNREACHABLE_CODES = new Set(['ESTALE', 'ENOTCONN', 'EHOSTDOWN', 'EHOSTUNREACH']);

/** Whether a server's reply says that its storage is full. Many servers have no status code for that. */
export function mentionsFullStorage(reply: string): boolean {
  return STORAGE_FULL_TEXT.test(reply);
}

export function isStorageFull(error: unknown): boolean {
  const code = getErrorCode(error);
  if (code === STORAGE_FULL || code === 'EDQUOT') return true;
  // libuv has no name for EDQUOT.
  return error instanceof Error && 'errno' in error && error.errno === -constants.errno.EDQUOT;
}

/** For the `catch` of a delivery: throws `error` again, as an outage if its cause affects every job of the target. */
export function rethrowAsOutage(error: unknown): never {
  if (isStorageFull(error)) {
    throw new TargetError(`the disk is full, or a quota is exceeded: ${getErrorMessage(error)}`, {
      down: true,
      full: true,
    });
  }
  throw SHARE_UNREACHABLE_CODES.has(getErrorCode(error) ?? '')
    ? new TargetError(getErrorMessage(error), { down: true })
    : error;
}
