import { Button } from '@mantine/core';
import type { ProfileView } from '@yardmaster/api';
import { type ReactNode, useRef } from 'react';
import { Link, useParams } from 'react-router';
import { useOptionalApi } from '../../api/queries.ts';
import { useHasRole } from '../../api/session.ts';
import { JobCount, getJobsUrl, ProfileName, withQuery } from '../../components/links.tsx';
import { Columns, DescriptionList, Panel } from '../../components/page.tsx';
import { Callout } from '../../components/status.tsx';
import { Time } from '../../components/time.tsx';
import type { EditorHandle } from '../../editor/editor.tsx';
import { DefinitionPage, type EditorTarget, getDefinitionPollInterval } from '../definitions/definition-page.tsx';
import { useDraft } from '../definitions/draft.ts';
import { SourcePanel } from '../definitions/source-panel.tsx';
import { STATUSES } from '../jobs/job-table.tsx';
import { Preview } from './preview.tsx';
import { HealthIndicator, EnabledSwitch, PROFILE, formatDataFlow } from './profile.tsx';

function ProfileEditor(target: EditorTarget): ReactNode {
  const draft = useDraft({ kind: PROFILE, ...target });
  const editor = useRef<EditorHandle>(null);
  const source = <SourcePanel draft={draft} editor={editor} />;
  if (!target.editable) return source;
  return (
    <Columns>
      {source}
      <Preview draft={draft} onPick={(expression) => editor.current?.insert(expression)} />
    </Columns>
  );
}

function Summary({ profile }: { profile: ProfileView }): ReactNode {
  const { name, problem, health, jobs, next } = profile;
  const counts = STATUSES.map((status) => [
    status[0]!.toUpperCase() + status.slice(1),
    <JobCount key={status} value={jobs[status]} filter={{ profile: name, status }} />,
  ]);
  return (
    <>
      {problem && (
        <Callout
          severity={health === 'broken' ? 'error' : 'warning'}
          title={health === 'broken' ? 'The agent is broken' : 'Jobs cannot start'}
        >
          {problem}
        </Callout>
      )}
      {!useHasRole('admin') && (
        <Panel>
          <DescriptionList
            items={{
              About: profile.description,
              'Data flow': formatDataFlow(profile),
              'Next profiles':
                next.length > 0 &&
                next.map((link, index) => (
                  <div key={index}>
                    <ProfileName name={link.profile} />
                  </div>
                )),
              [`Version ${profile.version}`]: (
                <>
                  {profile.author}, <Time value={profile.savedAt} />
                </>
              ),
              ...(Object.fromEntries(counts) as Record<string, ReactNode>),
            }}
          />
        </Panel>
      )}
    </>
  );
}

export function ProfilePage(): ReactNode {
  const canSubmit = useHasRole('operator');
  const params = { name: useParams().name! };
  const query = useOptionalApi('GET /profiles/:name', { params, refetchInterval: getDefinitionPollInterval });
  return (
    <DefinitionPage
      kind={PROFILE}
      query={query}
      titleSuffix={(profile) => <HealthIndicator profile={profile} />}
      actions={(profile) => (
        <>
          <EnabledSwitch profile={profile} label="On" />
          <Button ml={8} component={Link} to={getJobsUrl({ profile: profile.name })}>
            Show jobs
          </Button>
          {canSubmit && (
            <Button component={Link} to={withQuery('/send', { profile: profile.name })}>
              Send input
            </Button>
          )}
        </>
      )}
      summary={(profile) => <Summary profile={profile} />}
      editor={(target) => <ProfileEditor {...target} />}
    />
  );
}
