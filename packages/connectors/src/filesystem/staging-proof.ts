import { posix } from 'node:path';
import type { Delivery } from '../connector.ts';
import { hashContent } from './content-hash.ts';
import { ignoreUnlessUnreachable, isUnreachable, type FileSystem } from './file-system.ts';
import type { StagingRecord } from './unique-name.ts';
import { isStorageFull } from './storage-full.ts';
import { createMarkerName } from './temp-files.ts';

/**
 * A missing staging file proves that it was renamed only in the directory where it was written. These fields of a
 * staging record identify that directory, which a restore, an unmount or a server migration replaces under the same path.
 */
export type DirectoryProof = Pick<StagingRecord, 'directory' | 'marker'>;

/** The addresses of the servers that did not let this process remove a marker, where markers would accumulate. */
function getMarkerlessAddresses(delivery: Delivery): Set<string> {
  return delivery.shared(
    'addresses without markers',
    () => new Set<string>(),
    () => {},
  );
}

/** A local disk identifies a directory itself. Elsewhere a marker stays in it until the delivery is recorded. */
export async function createProof(
  fileSystem: FileSystem,
  directory: string,
  delivery: Delivery,
): Promise<DirectoryProof> {
  const identity = await fileSystem.identifyDirectory?.(directory);
  if (identity?.isStable) return { directory: { inode: identity.inode, createdAt: identity.createdAt } };
  if (getMarkerlessAddresses(delivery).has(fileSystem.address)) return {};

  const marker = posix.join(directory, createMarkerName(delivery.key));
  try {
    // Unlike a file, a directory triggers no upload event on the server. But not every account may create one.
    const isCreated = await fileSystem.createDirectory?.(marker).then(() => true, ignoreUnlessUnreachable);
    if (!isCreated) await fileSystem.write(marker, () => []);
    return { marker };
  } catch (error) {
    if (isUnreachable(error) || isStorageFull(error)) throw error;
    return {};
  }
}

/** Never rejects: a later sweep removes a remaining marker. */
export async function removeMarker(
  fileSystem: FileSystem,
  { marker }: DirectoryProof,
  delivery: Delivery,
): Promise<void> {
  if (marker === undefined) return;
  try {
    const isRemoved = await fileSystem.removeDirectory?.(marker).then(() => true, ignoreUnlessUnreachable);
    if (!isRemoved) await fileSystem.remove(marker);
  } catch (error) {
    if (!isUnreachable(error) && fileSystem.address !== '') getMarkerlessAddresses(delivery).add(fileSystem.address);
  }
}

/** Whether `directory` is the one that `proof` was created in. Resolves `undefined` if that cannot be determined. */
export async function isSameDirectory(
  fileSystem: FileSystem,
  directory: string,
  proof: DirectoryProof,
  delivery: Delivery,
): Promise<boolean | undefined> {
  if (proof.marker !== undefined) {
    return (await fileSystem.hasDirectory(proof.marker)) || (await fileSystem.stat(proof.marker)) !== undefined;
  }
  if (!(await fileSystem.hasDirectory(directory))) return false;
  const identity = await fileSystem.identifyDirectory?.(directory);
  if (!identity) return undefined;
  if (proof.directory) {
    const { inode, createdAt } = proof.directory;
    // A node that mounts the same disk over the network may see other values.
    return (identity.inode === inode && identity.createdAt === createdAt) || (identity.isStable ? false : undefined);
  }
  // Release 0.1.0 recorded no proof. A directory that is newer than the job may have replaced the original.
  return identity.isStable ? identity.createdAt < (await delivery.getJobCreatedAt()) : undefined;
}

/** Whether the file at `path` has exactly the delivery's output as its content. */
export async function containsOutput(fileSystem: FileSystem, path: string, { output }: Delivery): Promise<boolean> {
  const entry = await fileSystem.stat(path).catch(ignoreUnlessUnreachable);
  if (entry?.kind !== 'file' || entry.size !== output.size) return false;
  const actualHash = await hashContent(fileSystem.read(path, entry)).catch(ignoreUnlessUnreachable);
  return actualHash === (await hashContent(output.chunks()));
}
