import { FileInput, NativeSelect, Textarea, TextInput } from '@mantine/core';
import type { Sample } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { useApi } from '../../api/queries.ts';
import { DialogForm, getTextField } from '../../components/dialog.tsx';
import { readAsBase64, getFileField } from '../../components/files.ts';

const MAX_SAMPLE_BYTES = 8_000_000;

export async function readSample(fields: FormData): Promise<Sample | undefined> {
  const file = getFileField(fields);
  if (file) {
    if (file.size > MAX_SAMPLE_BYTES) throw new Error(`${file.name} is larger than 8 MB. Use its first part.`);
    return { base64: await readAsBase64(file), name: file.name };
  }
  const text = getTextField(fields, 'text');
  const job = getTextField(fields, 'job').trim() || getTextField(fields, 'recent');
  return text ? { text } : job ? { job } : undefined;
}

export function describeSample(sample: Sample): string {
  return 'job' in sample ? `the input of job ${sample.job}` : (sample.name ?? 'pasted text');
}

export function SampleFields(): ReactNode {
  return (
    <>
      <FileInput label="Sample file" name="file" placeholder="Choose a file of up to 8 MB" />
      <Textarea label="Or paste a sample" name="text" rows={6} classNames={{ input: 'mono' }} spellCheck={false} />
    </>
  );
}

export function SampleForm({ profile, onPick }: { profile: string; onPick: (sample: Sample) => void }): ReactNode {
  const recent = useApi('GET /jobs', { query: { profile, limit: 20 } }).data?.items ?? [];
  async function pick(fields: FormData): Promise<void> {
    const sample = await readSample(fields);
    if (!sample) throw new Error('Choose a file, paste some text or name a job.');
    onPick(sample);
  }
  return (
    <DialogForm verb="Use this sample" action={pick}>
      <SampleFields />
      {recent.length > 0 && (
        <NativeSelect
          label="Or take a recent job’s input"
          name="recent"
          data={[
            { value: '', label: 'None' },
            ...recent.map(({ id, name, status }) => ({
              value: id,
              label: [id, name, status].filter(Boolean).join(' · '),
            })),
          ]}
        />
      )}
      <TextInput label="Or that of any job, by its id" name="job" autoComplete="off" />
    </DialogForm>
  );
}
