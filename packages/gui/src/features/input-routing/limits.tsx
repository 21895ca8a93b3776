import type { ReactNode } from 'react';
import { FAST_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { formatCount } from '../../components/format.ts';
import { DescriptionList } from '../../components/page.tsx';
import { QueryResult } from '../../components/query-states.tsx';
import { StatusIndicator } from '../../components/status.tsx';
import { InputPage } from './input-page.tsx';

export function LimitsPage(): ReactNode {
  return (
    <InputPage>
      <QueryResult query={useApi('GET /intake', { refetchInterval: FAST_POLL_INTERVAL_MS })}>
        {({ refusal, backlog, disk, database }) => (
          <DescriptionList
            items={{
              Input: (
                <StatusIndicator severity={refusal ? 'error' : 'success'}>
                  {refusal ? `refused with ${refusal.status}` : 'accepted'}
                </StatusIndicator>
              ),
              Backlog: `${formatCount(backlog.jobs)} of ${formatCount(backlog.most)} jobs`,
              'Free disk': `${formatCount(disk.freeMb)} MB, of which ${formatCount(disk.leastMb)} MB are the reserve`,
              Database: database && `${formatCount(database.sizeMb)} of ${formatCount(database.mostMb)} MB`,
              Cause: refusal?.message,
            }}
          />
        )}
      </QueryResult>
    </InputPage>
  );
}
