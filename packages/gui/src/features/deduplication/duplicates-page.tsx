import type { ReactNode } from 'react';
import { JobLink, ProfileName } from '../../components/links.tsx';
import { usePagedList } from '../../components/paged-table.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { InputList } from '../input-routing/input-page.tsx';

export function DuplicatesPage(): ReactNode {
  return (
    <InputList
      label="Dropped duplicates"
      list={usePagedList('GET /duplicates')}
      empty={
        <EmptyState title="Nothing has been dropped">
          A profile with “duplicates” drops input that it has had before.
        </EmptyState>
      }
      columns={[
        { title: 'Profile', cell: ({ profile }) => <ProfileName name={profile} /> },
        { title: 'Duplicate of', cell: ({ of }) => <JobLink id={of} /> },
      ]}
    />
  );
}
