import { posix } from 'node:path';
import {
  getArchivePath,
  describeLoop,
  createFileMatcher,
  matchWatchedFile,
  type PollOptions,
  type UpstreamAgent,
  type WatchedFile,
} from '@yardmaster/connectors';
import type { InputInfo } from '@yardmaster/protocol';
import type { Catalog } from '../definitions/catalog.ts';
import type { JobContext, Library } from '../conversion/conversion.ts';
import { resolveAgentOptions, resolveSecretsInText, mergeConnectionOptions } from '../conversion/options.ts';
import { OutputFormat } from '../conversion/output-format.ts';
import { getConnectorOptions, isProfileResponse, type Options } from '../definitions/connector-options.ts';
import type { Issue } from '../definitions/issues.ts';
import { createResponseProfile, type ProfileSpec } from '../definitions/profile-schema.ts';
import { getSharedSourceName } from '../definitions/source-name.ts';

/**
 * Finds the agents that a file would feed in an endless loop. Profiles form a graph: an agent leads to its profile's
 * jobs and to its archive, a job to its responses, and a directory to the agents that watch it. A write closes a loop if
 * an agent upstream of it would take the file. The graph has the unconditional responses only, with sample values for
 * data; the write itself is checked by its connector, with the real path.
 */

const FILE_TYPES = new Set(['file', 'sftp', 'ftp', 's3']);
/** Placeholder for a data value in a path. */
const SAMPLE = 'x';
/** Placeholder for a files root or a home directory, which only the connector knows. */
const UNKNOWN_ROOT = '/\0';

type Vertex = `${'agent' | 'job'}:${string}`;

interface FileAgent {
  spec: ProfileSpec;
  server: string;
  options: PollOptions;
  /** Its `directory` and its archive, as absolute paths. */
  paths: { directory: string; archive: string };
  matchesClaim: (subdirectory: string, name: string) => boolean;
}

interface FileWrite {
  from: Vertex;
  server: string;
  /** An absolute sample path. */
  file: string;
}

/** Returns an id that is equal for agents and responses that access the same file system. */
function getServerId(type: string, { host, port, user, encryption, endpoint, bucket }: Options): string {
  const defaultPort = encryption === 'implicit' ? 990 : 21;
  const origin = typeof endpoint === 'string' ? URL.parse(endpoint)?.origin : undefined;
  const hostName = typeof host === 'string' ? host.toLowerCase() : undefined;
  return JSON.stringify([type, hostName, port ?? defaultPort, user, origin, bucket]);
}

function resolvePath(type: string, path: string): string {
  return posix.resolve(type === 's3' ? '/' : UNKNOWN_ROOT, path);
}

/** Returns `undefined` where a secret or a connection is missing, which is reported where it is used. */
function tryResolve<T>(resolve: () => T): T | undefined {
  try {
    return resolve();
  } catch {
    return undefined;
  }
}

function loadAgent(spec: ProfileSpec, library: Library): FileAgent | undefined {
  const type = spec.agent?.type ?? '';
  const resolved = FILE_TYPES.has(type) ? tryResolve(() => resolveAgentOptions(spec, library)) : undefined;
  if (!resolved) return undefined;
  const options = resolved as PollOptions;
  const paths = {
    directory: resolvePath(type, options.directory),
    archive: resolvePath(type, getArchivePath(options)),
  };
  const matchesClaim = spec.claim?.name === undefined ? () => true : createFileMatcher([spec.claim.name].flat());
  return { spec, server: getServerId(type, resolved), options, paths, matchesClaim };
}

/** Returns a file name that matches the pattern of the profile's agent. */
function getSampleName({ agent }: ProfileSpec): string {
  const [pattern = SAMPLE] = [(agent?.pattern ?? []) as string | string[]].flat();
  return posix.basename(pattern).replaceAll(/[*?]+/g, SAMPLE);
}

/** Returns the sample write of an unconditional file response. `path` describes it as written in the profile. */
function getSampleWrite(
  spec: ProfileSpec,
  index: number,
  library: Library,
): (FileWrite & { path: string }) | undefined {
  const response = spec.responses[index]!;
  if (!FILE_TYPES.has(response.type) || response.when !== undefined) return undefined;
  const replaceData = (text: string): string => text.replaceAll(/\$\{.*?\}/g, SAMPLE);
  return tryResolve(() => {
    const entries = Object.entries(mergeConnectionOptions(getConnectorOptions(response), library));
    const options: Options = Object.fromEntries(
      entries.map(([key, value]) => [key, typeof value === 'string' ? resolveSecretsInText(value, library) : value]),
    );
    const { directory, name } = options as { directory: string; name?: string };
    const job = { id: SAMPLE, info: { name: getSampleName(spec) } } as JobContext;
    const fileName = name ?? new OutputFormat(createResponseProfile(spec, response) ?? spec).getFileName(job);
    return {
      from: `job:${spec.name}`,
      server: getServerId(response.type, options),
      file: resolvePath(response.type, replaceData(posix.join(directory, fileName))),
      path: `its output in "${response.directory as string}"`,
    };
  });
}

function matchWrite(agent: FileAgent, { server, file }: FileWrite): WatchedFile | undefined {
  return agent.server === server ? matchWatchedFile(agent.options, { ...agent.paths, file }) : undefined;
}

/** Returns an issue for each response whose output the profile's own agent is certain to read again. */
export function findOwnLoops(spec: ProfileSpec, library: Library): Issue[] {
  const agent = spec.claim ? undefined : loadAgent(spec, library);
  if (!agent) return [];
  return spec.responses.flatMap((_, index) => {
    const write = getSampleWrite(spec, index, library);
    if (!write || !matchWrite(agent, write)) return [];
    return { path: ['responses', index, 'directory'], message: describeLoop(write.path, spec.name) };
  });
}

class ProfileGraph {
  readonly #agents = new Map<string, FileAgent>();
  readonly #writes: FileWrite[] = [];
  /** For each profile, the profiles that have a `profile` response to it. */
  readonly #callers = new Map<string, { name: string; isConditional: boolean }[]>();
  readonly #upstream = new Map<Vertex, FileAgent[]>();

  constructor(catalog: Catalog) {
    for (const [name, { spec, policy, candidateProfiles }] of catalog.profiles) {
      if (!spec || candidateProfiles) continue;
      const agent = policy.enabled ? loadAgent(spec, catalog) : undefined;
      if (agent) this.#agents.set(name, agent);
      if (agent?.options.after === 'archive') {
        const file = posix.join(agent.paths.archive, getSampleName(spec));
        this.#writes.push({ from: `agent:${name}`, server: agent.server, file });
      }
      for (const [index, response] of spec.responses.entries()) {
        const write = getSampleWrite(spec, index, catalog);
        if (write) this.#writes.push(write);
        if (!isProfileResponse(response)) continue;
        this.#callers.getOrInsert(response.profile, []).push({ name, isConditional: response.when !== undefined });
      }
    }
  }

  /** The agents whose input leads to `start`. */
  getUpstreamAgents(start: Vertex): FileAgent[] {
    return this.#upstream.getOrInsertComputed(start, () => {
      const agents: FileAgent[] = [];
      // Iteration also visits the vertices that are added during it.
      const visited = new Set([start]);
      for (const vertex of visited) {
        const name = vertex.slice(vertex.indexOf(':') + 1);
        const agent = this.#agents.get(name);
        if (vertex.startsWith('job:')) {
          visited.add(`agent:${name}`);
          for (const caller of this.#callers.get(name) ?? [])
            if (!caller.isConditional) visited.add(`job:${caller.name}`);
        } else if (agent) {
          agents.push(agent);
          for (const write of this.#writes) {
            const file = matchWrite(agent, write);
            if (file && this.isCertainConsumer(agent, file)) visited.add(write.from);
          }
        }
      }
      return agents;
    });
  }

  /** The agents that can begin a chain with a job of `profile` in it, under any condition. */
  getChainAgents(profile: string): FileAgent[] {
    const names = new Set([profile]);
    for (const name of names) for (const caller of this.#callers.get(name) ?? []) names.add(caller.name);
    return [...names].flatMap((name) => this.#agents.get(name) ?? []);
  }

  /** Whether a file that `agent` lists is routed to its profile, regardless of its content. */
  isCertainConsumer(agent: FileAgent, { subdirectory, name }: WatchedFile): boolean {
    const { claim } = agent.spec;
    if (!claim) return true;
    if (!agent.matchesClaim(subdirectory, name)) return false;
    const isContentClaim = claim.when !== undefined || claim.root !== undefined;
    const file = posix.join(agent.paths.directory, subdirectory, name);
    return !this.#agents
      .values()
      .some(
        (competitor) =>
          competitor !== agent &&
          competitor.spec.claim &&
          (isContentClaim || competitor.spec.claim.rank >= claim.rank) &&
          getSharedSourceName(competitor.spec.agent) === getSharedSourceName(agent.spec.agent) &&
          competitor.matchesClaim(subdirectory, name) &&
          matchWatchedFile(competitor.options, { ...competitor.paths, file }),
      );
  }
}

const graphs = new WeakMap<Catalog, ProfileGraph>();

const getGraph = (catalog: Catalog): ProfileGraph =>
  graphs.getOrInsertComputed(catalog, () => new ProfileGraph(catalog));

/** The agents that must not take what a response of `type` with the rendered `options` writes for this job. */
export function getAgentsUpstreamOfResponse(
  catalog: Catalog,
  { profile, info }: { profile: string; info?: InputInfo | undefined },
  { type, options, isConditional }: { type: string; options: Options; isConditional: boolean },
): UpstreamAgent[] {
  const graph = getGraph(catalog);
  const server = getServerId(type, options);
  const upstreamAgents = graph.getUpstreamAgents(`job:${profile}`);
  const chainAgents = graph.getChainAgents(profile);

  function isLoop(agent: FileAgent, file: WatchedFile): boolean {
    const isCertainConsumer = graph.isCertainConsumer(agent, file);
    if (!chainAgents.includes(agent)) return isCertainConsumer;
    if (isCertainConsumer && !isConditional && upstreamAgents.includes(agent)) return true;
    // A `when` or a claim on the content may end the loop. It has not if the chain's input already looks like this
    // output. A child job knows that input's subdirectory, but not its extension.
    const { subdirectory, name } = file;
    if (info?.params?.folder !== subdirectory || !agent.matchesClaim(subdirectory, name)) return false;
    // Profiles that share a source may pass files to each other at the top level of its directory.
    if (subdirectory === '' && !isCertainConsumer) return false;
    return (
      posix.extname(info.name ?? '') === posix.extname(name) || (subdirectory !== '' && agent.spec.name !== profile)
    );
  }

  return [...new Set([...upstreamAgents, ...chainAgents])]
    .filter((agent) => agent.server === server)
    .map((agent) => ({ profile: agent.spec.name, options: agent.options, isLoop: (file) => isLoop(agent, file) }));
}

/** The agents that must not take what the agent of `profile`, or of a shared source, moves to its archive. */
export function getAgentsUpstreamOfArchive(catalog: Catalog, profile: string): UpstreamAgent[] {
  const graph = getGraph(catalog);
  return (catalog.profiles.get(profile)?.candidateProfiles ?? [profile]).flatMap((name) => {
    const [archivingAgent, ...others] = graph.getUpstreamAgents(`agent:${name}`);
    return others
      .filter(({ server }) => server === archivingAgent!.server)
      .map((agent): UpstreamAgent => ({
        profile: agent.spec.name,
        options: agent.options,
        isLoop: (file) => graph.isCertainConsumer(agent, file),
      }));
  });
}
