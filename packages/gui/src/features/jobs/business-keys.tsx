import type { JobView } from '@yardmaster/api';
import { Fragment, type ReactNode } from 'react';
import { Link } from 'react-router';
import { formatCount } from '../../components/format.ts';
import { getJobsUrl } from '../../components/links.tsx';
import { DescriptionList, Panel } from '../../components/page.tsx';

const MAX_VISIBLE_VALUES = 20;

function Values({ name, values }: { name: string; values: string[] }): ReactNode {
  return (
    <>
      {values.slice(0, MAX_VISIBLE_VALUES).map((value, index) => (
        <Fragment key={value}>
          {index > 0 && ', '}
          <Link to={getJobsUrl({ key: `${name}=${value}` })}>{value}</Link>
        </Fragment>
      ))}
      {values.length > MAX_VISIBLE_VALUES && (
        <span className="muted"> and {formatCount(values.length - MAX_VISIBLE_VALUES)} more</span>
      )}
    </>
  );
}

export function BusinessKeys({ keys }: Pick<JobView, 'keys'>): ReactNode {
  const items = Object.entries(keys).map(([name, values]) => [name, <Values key={name} name={name} values={values} />]);
  return (
    items.length > 0 && (
      <Panel title="Business keys">
        <DescriptionList items={Object.fromEntries(items)} />
      </Panel>
    )
  );
}
