import type { CompiledSteps } from '@yardmaster/profile';
import { findFormat } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { Stages } from './pipeline.ts';
import type { OutputFormat } from './output-format.ts';

/** Returns `undefined` if the profile reads no records. `fields` are those that the reader must provide. */
export function compileStages(
  spec: ProfileSpec,
  steps: CompiledSteps,
  outputFormat: OutputFormat,
  {
    fields = steps.fields,
    keepsRecords = false,
    observer,
  }: Partial<Pick<Stages, 'fields' | 'keepsRecords' | 'observer'>> = {},
): Stages | undefined {
  const { format: name, wrapper: _wrapper, ...options } = spec.read ?? {};
  const format = findFormat(name);
  if (!format) return undefined;
  const needsEachRecord = !steps.stateless || keepsRecords || spec.keys || spec.acknowledge || observer;
  return {
    spec,
    reader: format.reader(options),
    findSplitOffset: needsEachRecord ? undefined : format.cuts?.(options),
    // Rejects and previews need all fields of a record.
    fields: spec.rejects || observer?.read ? { ...fields, exhaustive: false } : fields,
    steps,
    outputFormat,
    keepsRecords,
    observer,
  };
}
