import type { PreviewOutputView, PreviewView } from '@yardmaster/api';
import { type InputInfo, type Json, getErrorMessage } from '@yardmaster/protocol';
import type { Library } from '../conversion/conversion.ts';
import { memoryPayloads } from '../conversion/memory-payloads.ts';
import { parseProfile } from '../definitions/parse-profile.ts';
import { toPlainValue, decodeText } from './plain-values.ts';
import { runLocally } from './run-locally.ts';

const MAX_RECORDS = 50;
const MAX_STAGE_CHARACTERS = 128 * 1024;
const MAX_OUTPUT_BYTES = 128 * 1024;

/**
 * Converts `sample` without delivering it, and returns JSON of bounded size. Runs user code: never call it on a node's
 * main thread.
 */
export async function previewProfile(
  source: string,
  sample: Uint8Array,
  info: InputInfo | undefined,
  library: Library,
  filesRoot?: string,
): Promise<PreviewView> {
  const emptyPreview: PreviewView = {
    problems: [],
    stages: [],
    rejected: { count: 0, first: [] },
    acknowledgements: [],
    logs: [],
  };
  const parsed = parseProfile(source, { name: 'preview' });
  if (parsed.problems) return { ...emptyPreview, problems: parsed.problems };
  const { spec } = parsed;

  const names = spec.read ? ['read', ...spec.steps.map((step) => Object.keys(step)[0] ?? '')] : [];
  const stages = names.map((name) => ({ name, count: 0, records: [] as Json[] }));
  const budgets = names.map(() => ({ remaining: MAX_STAGE_CHARACTERS }));
  function recordStage(index: number, records: unknown[]): void {
    const [stage, budget] = [stages[index]!, budgets[index]!];
    stage.count += records.length;
    for (const record of records.slice(0, MAX_RECORDS - stage.records.length)) {
      if (budget.remaining > 0) stage.records.push(toPlainValue(record, budget));
    }
  }

  try {
    const { output, mediaType, error, rejected, acknowledgements, logs } = await runLocally(spec, library, {
      input: sample,
      info,
      payloads: memoryPayloads,
      filesRoot,
      watch: { read: (records) => recordStage(0, records), step: (step, records) => recordStage(step + 1, records) },
    });
    return {
      problems: [],
      stages,
      ...(output && { output: toOutputView(output as Uint8Array, mediaType) }),
      ...(error && { error }),
      rejected: {
        count: rejected.count,
        first: toPlainValue(rejected.first, { remaining: MAX_STAGE_CHARACTERS }) as Json[],
      },
      acknowledgements: acknowledgements.map((child) =>
        toOutputView(child.input as Uint8Array, child.info?.contentType),
      ),
      logs,
    };
  } catch (error) {
    return { ...emptyPreview, stages, error: { kind: 'system', message: getErrorMessage(error) } };
  }
}

function toOutputView(bytes: Uint8Array, mediaType = 'application/octet-stream'): PreviewOutputView {
  const truncated = bytes.length > MAX_OUTPUT_BYTES;
  const text = decodeText(bytes.subarray(0, MAX_OUTPUT_BYTES), mediaType, !truncated);
  return { mediaType, size: bytes.length, truncated, ...(text !== undefined && { text }) };
}
