import type { Delivery } from '../connector.ts';
import { ignoreUnlessUnreachable, type FileSystem, type WriteResult } from './file-system.ts';
import { createConflictError, streamOutput, getStagingRecord, publishWithUniqueName } from './unique-name.ts';
import type { UploadOptions } from './options.ts';
import { containsOutput } from './staging-proof.ts';

/**
 * Writes the output under its final name, for a drop box that collects a file when it is closed or allows no rename.
 * The server's acknowledgement of the upload is the only evidence of delivery.
 */
export async function uploadDirectly(
  fileSystem: FileSystem,
  path: string,
  conflict: UploadOptions['conflict'],
  delivery: Delivery,
): Promise<{ target: string; result?: WriteResult }> {
  const { address } = fileSystem;
  const previousRecord = getStagingRecord(address, delivery);
  if (previousRecord?.direct && (await containsOutput(fileSystem, previousRecord.target, delivery)))
    return { target: previousRecord.target };

  // What an earlier attempt left under the name that it had found free is an incomplete copy of this output.
  const isAvailable = async (target: string): Promise<boolean> =>
    conflict === 'overwrite' ||
    (previousRecord?.direct === true && previousRecord.target === target) ||
    !(await fileSystem.stat(target).catch(ignoreUnlessUnreachable));

  let result: WriteResult | undefined;
  const target = await publishWithUniqueName(
    { address, target: path, direct: true },
    conflict,
    delivery,
    async (to) => {
      result = await fileSystem.write(to, () => streamOutput(delivery), { direct: true });
      return true;
    },
    isAvailable,
  );
  if (target === undefined) throw createConflictError(address + path);
  return { target, result };
}
