import type { Counters, DataError, Reader } from '@yardmaster/formats';
import { ACKNOWLEDGEMENT_STEP, REJECTION_STEP } from '@yardmaster/protocol';
import { findFormat } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { ChildInput, Children, JobContext } from './conversion.ts';
import { getInheritedInfo, createInputScope } from './scope.ts';

/** An input is acknowledged once, over all attempts, retries and replays. */
export async function isAcknowledgementDue({ acknowledge }: ProfileSpec, job: JobContext): Promise<boolean> {
  if (!acknowledge || job.info?.acknowledgement || job.info?.replay?.response) return false;
  return !(await job.isAcknowledged?.());
}

/** Acknowledgements outlive a failed attempt, so they use a counter scope apart from that of the writer. */
export function getReaderCounters({ counters }: JobContext): Counters {
  return counters.createScope?.(ACKNOWLEDGEMENT_STEP) ?? counters;
}

/** Creates one job for each acknowledgement of `reader`. `failure` is the read error that rejects the entire input. */
export async function createAcknowledgementJobs(
  { acknowledge, read }: ProfileSpec,
  job: JobContext,
  reader: Reader,
  failure?: DataError,
): Promise<Children[]> {
  const acknowledgements = (await reader.acknowledgements?.(failure)) ?? [];
  const { extension, mediaType } = findFormat(read?.format)!;
  const { stem } = createInputScope(job);
  const inputsByStep = new Map<string, ChildInput[]>();
  for (const [index, { document, isRejection }] of acknowledgements.entries()) {
    const name = `${stem}.ack${acknowledgements.length > 1 ? `-${index + 1}` : ''}.${extension}`;
    const info = { ...getInheritedInfo(job.info), name, contentType: mediaType };
    const input = await job.payloads.write([document]);
    inputsByStep.getOrInsert(isRejection ? REJECTION_STEP : ACKNOWLEDGEMENT_STEP, []).push({ input, info });
  }
  return [...inputsByStep].map(([step, inputs]) => ({ step, numbered: true, profile: acknowledge!.profile, inputs }));
}
