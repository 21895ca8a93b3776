// A manual retry converts a job again if it has delivered nothing. A target may still have seen its control numbers.
import { canReply, decodeProgress, readsExternalData, wasTransmitted, writesControlNumbers } from '@yardmaster/engine';
import type { Node } from '@yardmaster/node';
import type { Store, StoredJob } from '@yardmaster/store';

/**
 * Returns `jobs` as they are to be reopened. An interchange is sent again as it is, so that a partner who has it drops the
 * repeat, unless another conversion could fix it. Any other that a target has received gets new numbers.
 */
export async function prepareControlNumbers(
  store: Store,
  catalog: Node['catalog'],
  jobs: StoredJob[],
): Promise<StoredJob[]> {
  const library = catalog.listDefinitionsAffecting('output');
  const librarySavedAt = library.reduce((latest, { savedAt }) => Math.max(latest, savedAt), 0);
  const renumberedIds: string[] = [];
  const preparedJobs = jobs.map((job) => {
    const { checkpoint } = job;
    if (!checkpoint || checkpoint.binding) return job;
    const progress = decodeProgress(checkpoint);
    const { spec, version } = catalog.current.profiles.get(job.profile) ?? {};
    const isUnchanged =
      version === (progress.edits?.convertedVersion ?? progress.version) && librarySavedAt <= job.createdAt;
    const mayBeFixed = !isUnchanged || (progress.refusal === 'permanent' && spec && readsExternalData(spec));
    if (spec && writesControlNumbers(spec) && progress.refusal && !mayBeFixed)
      return { ...job, checkpoint: { ...checkpoint, binding: true } };
    // The caller of an HTTP agent may have got the output as its reply.
    if (wasTransmitted(progress) || canReply(spec?.agent)) renumberedIds.push(job.id);
    return job;
  });
  await store.counters.deleteAllocations(renumberedIds);
  return preparedJobs;
}
