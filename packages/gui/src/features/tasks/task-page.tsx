import { Text, TextInput } from '@mantine/core';
import type { TaskView } from '@yardmaster/api';
import type { Json } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { useParams } from 'react-router';
import { FAST_POLL_INTERVAL_MS, useOptionalApi } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useSession } from '../../api/session.ts';
import { DialogButton, DialogForm, getTextField } from '../../components/dialog.tsx';
import { JobLink, ProfileName } from '../../components/links.tsx';
import { Columns, DescriptionList, Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Time } from '../../components/time.tsx';
import { TextViewer } from '../../data/lines.tsx';
import { getDefaultView, RecordTable, RecordTree } from '../../data/records.tsx';
import { TaskState, formatAssignee } from './inbox-page.tsx';
import { TaskForm } from './task-form.tsx';

function Data({ label, value }: { label: string; value: Json }): ReactNode {
  if (typeof value === 'string') return <TextViewer label={label} text={value} />;
  const isTable = Array.isArray(value) && getDefaultView(value) === 'Table';
  const Records = isTable ? RecordTable : RecordTree;
  return <Records label={label} records={Array.isArray(value) ? value : [value]} />;
}

function Actions({ task: { id, assignee } }: { task: TaskView }): ReactNode {
  const { name } = useSession();
  const assign = (fields: FormData): Promise<unknown> =>
    api.call('POST /tasks/:id/assign', {
      params: { id },
      json: { assignee: getTextField(fields, 'assignee').trim() || null },
    });
  return (
    <>
      <DialogButton label="Assign…" title="Assign the task">
        <DialogForm verb="Assign" action={assign}>
          <TextInput
            name="assignee"
            label="User"
            description="Leave it empty for anyone of the task's role."
            defaultValue={assignee ?? name}
          />
        </DialogForm>
      </DialogButton>
      <DialogButton label="Cancel" title="Cancel the task?">
        <DialogForm verb="Cancel the task" danger action={() => api.call('POST /tasks/:id/cancel', { params: { id } })}>
          Its chain does not continue. This cannot be undone.
        </DialogForm>
      </DialogButton>
    </>
  );
}

function Result({ task }: { task: TaskView }): ReactNode {
  if (task.mayComplete) return <TaskForm task={task} />;
  if (task.status === 'completed') return <Data label="Result" value={task.result} />;
  return (
    <EmptyState
      title={task.status === 'open' ? `This task is for ${formatAssignee(task)}` : 'The task was cancelled'}
    />
  );
}

function Task({ task }: { task: TaskView }): ReactNode {
  const { id, status, next, description, dueAt, escalatedAt, endedAt, endedBy } = task;
  return (
    <>
      <Panel>
        {description && (
          <Text size="sm" px="md" pt="sm" className="prose" style={{ whiteSpace: 'pre-wrap' }}>
            {description}
          </Text>
        )}
        <DescriptionList
          items={{
            For: formatAssignee(task),
            Profile: <ProfileName name={task.profile} />,
            'Asked by job': <JobLink id={task.job} />,
            Created: <Time value={task.createdAt} />,
            Due: dueAt && <Time value={dueAt} />,
            Escalated: escalatedAt && <Time value={escalatedAt} />,
            Ended: endedAt && <Time value={endedAt} />,
            By: endedBy,
            'Continues with':
              next && (status === 'completed' ? <JobLink id={id} /> : status === 'open' && <ProfileName name={next} />),
          }}
        />
      </Panel>
      <Columns ratios={[3, 2]}>
        <Panel title="Data">
          <Data label="Data" value={task.input} />
        </Panel>
        <Panel title="Result">
          <Result task={task} />
        </Panel>
      </Columns>
    </>
  );
}

export function TaskPage(): ReactNode {
  const id = useParams().id!;
  const query = useOptionalApi('GET /tasks/:id', {
    params: { id },
    refetchInterval: (task) => task?.status === 'open' && FAST_POLL_INTERVAL_MS,
  });
  const task = query.data;
  return (
    <Page
      title={task?.title ?? `Task ${id}`}
      parent={{ label: 'Tasks', to: '/tasks' }}
      titleSuffix={task && <TaskState task={task} />}
      actions={task?.mayComplete && <Actions task={task} />}
    >
      <QueryResult query={query}>
        {(task) => (task ? <Task key={id} task={task} /> : <EmptyState title="There is no such task" />)}
      </QueryResult>
    </Page>
  );
}
