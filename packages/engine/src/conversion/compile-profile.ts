import { registerSecrets } from '@yardmaster/formats';
import { ProfileError } from '@yardmaster/profile';
import { getErrorMessage } from '@yardmaster/protocol';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { BusinessKeys } from './business-keys.ts';
import type { CompiledProfile, JobContext, Library } from './conversion.ts';
import { Converter } from './converter.ts';
import { toJobError } from './job-error.ts';
import type { PipelineObserver } from './pipeline.ts';
import { ResponsePlanner } from './response-planner.ts';
import { hasVolatileRecords } from './record-recovery.ts';
import { ReplyRenderer } from './reply.ts';
import { compileStages } from './stages.ts';
import { compileLibrarySteps } from './steps.ts';
import { OutputFormat } from './output-format.ts';

/**
 * Never throws. If `spec` cannot be compiled, for example because a table or secret is missing, each job fails with the
 * cause.
 */
export function compileProfile(spec: ProfileSpec, library: Library, observer?: PipelineObserver): CompiledProfile {
  try {
    return buildProfile(spec, library, observer);
  } catch (cause) {
    const createError = ({ info }: JobContext) =>
      toJobError(new ProfileError(`profile ${spec.name}: ${getErrorMessage(cause)}`), info);
    return {
      convert: async (job) => ({ error: createError(job) }),
      plan: async (_index, job) => ({ kind: 'failed', error: createError(job) }),
      lacksRecords: () => false,
      reply: async (job) => ({ error: createError(job) }),
    };
  }
}

function buildProfile(spec: ProfileSpec, library: Library, observer: PipelineObserver | undefined): CompiledProfile {
  registerSecrets(library.secrets);
  const outputFormat = new OutputFormat(spec);
  const planners = spec.responses.map((_, index) => new ResponsePlanner(spec, index, outputFormat, library));
  const replyRenderer = new ReplyRenderer(spec, library);
  const steps = compileLibrarySteps(library, spec.steps);
  const keys = spec.keys && new BusinessKeys(spec.keys, library);
  const keepsRecords = [...planners, replyRenderer].some(({ needsRecords }) => needsRecords);
  const stages = compileStages(spec, steps, outputFormat, {
    fields: keys?.addKeyFields(steps.fields),
    keepsRecords,
    observer,
  });
  if (stages) stages.keepsRecordsOfSmallInput = hasVolatileRecords(spec);
  const converter = new Converter(spec, outputFormat, stages, library);
  return {
    convert: keys ? keys.wrapConvert((job) => converter.convert(job)) : (job) => converter.convert(job),
    plan: (index, job, converted, delivered) => planners[index]!.plan(job, converted, delivered),
    lacksRecords: (index, converted) => planners[index]!.lacksRecords(converted),
    reply: (job, converted) => replyRenderer.reply(job, converted),
  };
}
