import {
  createHelperFactory,
  findFormat,
  loadPlugins,
  runLocally,
  runTests,
  type ProfileSpec,
} from '@yardmaster/engine';
import { isStored, getErrorMessage } from '@yardmaster/protocol';
import { dirname } from 'node:path';
import { parentPort } from 'node:worker_threads';
import { createFilePayloads } from './file-payloads.ts';
import { loadProfile } from './profile-file.ts';
import type { ThreadEvent, ThreadRequest } from './thread-messages.ts';

const PROGRESS_BYTES = 1024 * 1024;

const postEvent = (event: ThreadEvent) => parentPort!.postMessage(event);

/** Accepts EDI test interchanges if `spec` has no responses, since nothing can then be delivered. */
function acceptTestInterchanges(spec: ProfileSpec): ProfileSpec {
  const { read, responses } = spec;
  const acceptsTests = findFormat(read?.format)?.sampleReadOptions?.test === 'accept';
  return read?.test === 'refuse' && acceptsTests && responses.length === 0
    ? { ...spec, read: { ...read, test: 'accept' } }
    : spec;
}

async function handleRequest(request: ThreadRequest): Promise<void> {
  const { spec, library } = await loadProfile(request.profile, request.variableOptions);
  const filesRoot = dirname(request.profile);
  postEvent({ type: 'timeout', ms: spec.timeout });

  if (request.type === 'test') {
    for await (const result of runTests(spec, library, filesRoot)) {
      postEvent({ type: 'tested', result });
      postEvent({ type: 'timeout', ms: spec.timeout });
    }
    return;
  }
  const { input, name, directory } = request;
  let reportedBytes = 0;
  const payloads = createFilePayloads(directory, (blob, bytes) => {
    if (isStored(input) && blob === input.blob && bytes - reportedBytes >= PROGRESS_BYTES) {
      postEvent({ type: 'progress', bytes: (reportedBytes = bytes) });
    }
  });
  postEvent({
    type: 'converted',
    result: await runLocally(acceptTestInterchanges(spec), library, {
      input,
      info: { name },
      payloads,
      filesRoot,
      helpers: createHelperFactory(),
    }),
  });
}

const plugins = loadPlugins();
// A load failure is reported in reply to each request.
plugins.catch(() => {});

parentPort!.on('message', (request: ThreadRequest) => {
  plugins
    .then(() => handleRequest(request))
    .then(
      () => postEvent({ type: 'done' }),
      (error: unknown) => postEvent({ type: 'done', error: getErrorMessage(error) }),
    );
});
