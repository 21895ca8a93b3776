/** The workload of the simulation and the fault suite. Each input is one unique line. */

export const createFileResponse = (directory: string, options = {}) => ({
  type: 'file',
  directory: `out/${directory}`,
  ...options,
});
const createChainResponse = (profile: string, options = {}) => ({ type: 'profile', profile, ...options });
const BALANCED = { queue: 'LoadBalanceTask' };
// Enough to outlast a full disk.
export const retry = { attempts: 100, delay: '100ms', maxDelay: '1s' };

export const PROFILES = [
  { name: 'plain' },
  // All jobs compete for one file name.
  { name: 'direct', responses: [createFileResponse('direct', { name: 'result.txt' })] },
  {
    name: 'chain',
    responses: [
      createFileResponse('chain'),
      createChainResponse('relay'),
      createChainResponse('balanced', BALANCED),
      createChainResponse('later', { delay: '300ms' }),
    ],
  },
  { name: 'large', responses: [createFileResponse('large')] },
  { name: 'relay', responses: [createChainResponse('local')] },
  { name: 'local', responses: [createFileResponse('local'), createFileResponse('copy')] },
  { name: 'balanced', responses: [createFileResponse('balanced')] },
  { name: 'later', concurrency: 4, responses: [createFileResponse('later')] },
  {
    name: 'web',
    agent: { type: 'http', path: '/web' },
    responses: [createFileResponse('web'), createChainResponse('local'), createChainResponse('balanced', BALANCED)],
  },
  {
    name: 'hook',
    agent: { type: 'http', path: '/hook', reply: 'accepted' },
    responses: [createFileResponse('hook'), createChainResponse('relay')],
  },
  {
    name: 'folder',
    agent: { type: 'file', directory: 'in', stableFor: '100ms' },
    responses: [createFileResponse('folder'), createChainResponse('balanced', BALANCED)],
  },
  {
    name: 'ordered',
    orderBy: 'input.query.key',
    responses: [createFileResponse('ordered'), createChainResponse('sequel', BALANCED)],
  },
  { name: 'sequel', responses: [createFileResponse('sequel')] },
  {
    name: 'split',
    agent: { type: 'http', path: '/split' },
    responses: [createChainResponse('part', { afterAll: 'joined' })],
  },
  { name: 'part', responses: [createFileResponse('part'), createChainResponse('balanced', BALANCED)] },
  { name: 'joined', responses: [createFileResponse('joined')] },
  {
    name: 'ask',
    responses: [{ type: 'task', title: 'Look', profile: 'answered', due: '300ms', escalate: { profile: 'reminded' } }],
  },
  { name: 'answered', responses: [createFileResponse('answered')] },
  { name: 'reminded', responses: [createFileResponse('reminded')] },
  { name: 'tick', agent: { type: 'cron', every: '1s' }, responses: [createFileResponse('tick')] },
].map((profile) => ({ retry, ...profile }));

/** For each profile with external input, the output directories that each input must reach. */
export const DESTINATIONS: Record<string, string[]> = {
  plain: [],
  direct: ['direct'],
  large: ['large'],
  chain: ['chain', 'local', 'copy', 'balanced', 'later'],
  web: ['web', 'local', 'copy', 'balanced'],
  hook: ['hook', 'local', 'copy'],
  folder: ['folder', 'balanced'],
  ordered: ['ordered', 'sequel'],
  split: ['part', 'balanced', 'joined'],
  ask: ['answered'],
  tick: ['tick'],
  // The fault suite saves these itself.
  edited: ['edited-first', 'edited-new', 'edited-last'],
  replayed: ['replayed'],
  upserted: [],
};

/** Maps an output directory (of a timer or a fan-in) to those that an input must reach before it. */
export const PRECEDING_DIRECTORIES: Record<string, string[]> = { later: ['chain'], joined: ['part', 'balanced'] };

export const SUBMITTED_PROFILES = ['plain', 'direct', 'chain', 'ordered', 'split', 'ask'];
export const POSTED_PROFILES = ['web', 'hook', 'split'];

/** The `orderBy` key that an input is sent with. */
export const getOrderingKey = (input: string) => Number(input.split('-')[1]) % 3;

/** Saving this profile stops the cron agent, so that the cluster can become idle. */
export const STOPPED_TICK_PROFILE = { ...PROFILES.find(({ name }) => name === 'tick')!, agent: undefined };
