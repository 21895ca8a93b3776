import type { Sample } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { api } from '../../api/request.ts';
import type { InitialDraft } from '../definitions/kinds.ts';
import { NewDefinition } from '../definitions/new-definition.tsx';
import { PROFILE } from './profile.tsx';
import { SampleFields, readSample } from './sample.tsx';

export interface InitialProfileDraft extends InitialDraft {
  sample?: Sample;
}

async function createDraft(name: string, fields: FormData): Promise<InitialProfileDraft> {
  const sample = await readSample(fields);
  if (!sample) return { source: `name: "${name}"\nread:\n  format: json\nsteps: []\nresponses: []\n` };
  const { source } = await api.call('POST /authoring/propose', { json: { name, sample } });
  return { source, sample };
}

export function NewProfile({ existing }: { existing: { name: string }[] }): ReactNode {
  return (
    <NewDefinition kind={PROFILE} existing={existing} createDraft={createDraft}>
      <span className="muted">
        From a sample, Yardmaster proposes the format, the columns and a mapping. Without one you start blank.
      </span>
      <SampleFields />
    </NewDefinition>
  );
}
