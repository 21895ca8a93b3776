import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';

/** For `.catch`: turns `ENOENT: no such file or directory, open 'a.csv'` into `a.csv: no such file or directory`. */
export function explainFileError(path: string): (error: unknown) => never {
  return (error) => {
    const cause = getErrorCode(error) === 'EISDIR' ? 'this is a directory, not a file' : getErrorMessage(error);
    throw new Error(`${path}: ${cause.replace(/^E[A-Z]+: ([^,]*),.*$/s, '$1')}`, { cause: error });
  };
}
