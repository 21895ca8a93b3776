import { Checkbox, Stack, Textarea, TextInput } from '@mantine/core';
import type { CommandRequest } from '@yardmaster/api';
import { isPresent, type Json } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { sortNodes, useOverview } from '../../api/cluster.ts';
import { api } from '../../api/request.ts';
import { DialogButton, DialogForm, getTextField } from '../../components/dialog.tsx';

function parseArguments(text: string): Json | undefined {
  try {
    return text.trim() ? (JSON.parse(text) as Json) : undefined;
  } catch {
    throw new Error('The arguments are not JSON. Write them as in {"days": 30}.');
  }
}

function RunForm({ name }: { name: string }): ReactNode {
  const nodes = sortNodes(useOverview().data?.nodes ?? []).filter(isPresent);
  async function run(fields: FormData): Promise<unknown> {
    const json: CommandRequest = {
      nodes: fields.getAll('nodes') as string[],
      args: parseArguments(getTextField(fields, 'args')),
      oneByOne: fields.has('oneByOne'),
      timeout: getTextField(fields, 'timeout'),
    };
    if (json.nodes!.length === 0) throw new Error('Choose at least one node.');
    return api.call('POST /cluster/commands/:name', { params: { name }, json });
  }
  return (
    <DialogForm verb="Run" action={run}>
      <Stack gap={6} role="group" aria-label="Nodes">
        {nodes.map((node) => (
          <Checkbox key={node.name} name="nodes" value={node.name} label={node.name} defaultChecked />
        ))}
      </Stack>
      <Textarea label="Arguments" description="JSON, if the command takes any." name="args" rows={3} />
      <TextInput label="Timeout on each node" name="timeout" defaultValue="1m" required />
      <Checkbox name="oneByOne" label="One node after another, up to the first that fails" />
    </DialogForm>
  );
}

export function RunCommand({ name }: { name: string }): ReactNode {
  return (
    <DialogButton size="compact-xs" label="Run" aria-label={`Run ${name}`} title={`Run ${name} on these nodes?`}>
      <RunForm name={name} />
    </DialogButton>
  );
}
