import { workerData } from 'node:worker_threads';
import { checkDefinition } from '../definitions/kinds.ts';
import { peekRecords } from '../authoring/peek.ts';
import { previewProfile } from '../authoring/preview.ts';
import { proposeProfile } from '../authoring/propose.ts';
import { loadPlugins } from '../plugins/load-plugins.ts';
import { ThreadRpc } from './thread-rpc.ts';

const calls = { checkDefinition, peekRecords, previewProfile, proposeProfile };
export type AuthoringCalls = typeof calls;

void loadPlugins().then(() => new ThreadRpc(workerData, calls));
