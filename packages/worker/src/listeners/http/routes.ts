import { httpAgent, type HttpAgentOptions } from '@yardmaster/connectors';
import {
  resolveAgentOptions,
  OutputFormat,
  type Catalog,
  type LoadedProfile,
  type ProfileSpec,
} from '@yardmaster/engine';
import { RequestError } from '@yardmaster/protocol';

export class Route {
  #options: HttpAgentOptions | undefined;
  #outputFormat: OutputFormat | undefined;
  readonly profile: string;
  readonly loaded: LoadedProfile;
  readonly spec: ProfileSpec;
  readonly #catalog: Catalog;

  constructor(profile: string, loaded: LoadedProfile, spec: ProfileSpec, catalog: Catalog) {
    this.profile = profile;
    this.loaded = loaded;
    this.spec = spec;
    this.#catalog = catalog;
  }

  /** Throws if a secret is missing. */
  get options(): HttpAgentOptions {
    return (this.#options ??= resolveAgentOptions(this.spec, this.#catalog) as HttpAgentOptions);
  }

  get outputFormat(): OutputFormat {
    return (this.#outputFormat ??= new OutputFormat(this.spec));
  }
}

interface Pattern {
  segments: string[];
  byMethod: Map<string, Route>;
}

function matchPathParams({ segments }: Pattern, requestSegments: string[]): Record<string, string> | undefined {
  if (segments.length !== requestSegments.length) return undefined;
  if (
    !segments.every((segment, index) =>
      segment.startsWith(':') ? requestSegments[index] !== '' : segment === requestSegments[index],
    )
  )
    return undefined;
  try {
    return Object.fromEntries(
      segments.flatMap((segment, index) =>
        segment.startsWith(':') ? [[segment.slice(1), decodeURIComponent(requestSegments[index]!)]] : [],
      ),
    );
  } catch {
    throw new RequestError(400, 'the path is not correctly percent-encoded');
  }
}

/** Maps request paths to the HTTP agents of profiles. A literal segment takes precedence over a parameter. */
export class Routes {
  #exact = new Map<string, Pattern>();
  #patterns: Pattern[];
  /** The routes of profiles that share a path, by profile name. Requests reach them through the shared source. */
  readonly claimingRoutes = new Map<string, Route>();

  constructor(catalog: Catalog) {
    const byPath = new Map<string, Pattern>();
    for (const [name, loaded] of [...catalog.profiles].sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (loaded.spec?.agent?.type !== httpAgent.type) continue;
      const agent = loaded.spec.agent as Partial<HttpAgentOptions> as HttpAgentOptions;
      if (loaded.spec.claim) {
        this.claimingRoutes.set(name, new Route(name, loaded, loaded.spec, catalog));
        continue;
      }
      const pattern = byPath.get(agent.path) ?? { segments: agent.path.split('/'), byMethod: new Map<string, Route>() };
      byPath.set(agent.path, pattern);
      if (!pattern.byMethod.get(agent.method)?.loaded.policy.enabled)
        pattern.byMethod.set(agent.method, new Route(name, loaded, loaded.spec, catalog));
      if (!agent.path.includes(':')) this.#exact.set(agent.path, pattern);
    }
    const getSortKey = ({ segments }: Pattern): string =>
      segments.map((segment) => Number(segment.startsWith(':'))).join('');
    this.#patterns = [...byPath.values()].sort((a, b) => getSortKey(a).localeCompare(getSortKey(b)));
  }

  get isEmpty(): boolean {
    return this.#patterns.length === 0;
  }

  /** Without a route, `allowed` lists the methods that the path has. */
  find(
    method: string,
    path: string,
  ): { route: Route; params?: Record<string, string> } | { route?: undefined; allowed: string[] } {
    const exact = this.#exact.get(path)?.byMethod.get(method);
    if (exact) return { route: exact };
    const requestSegments = path.replace(/(.)\/$/, '$1').split('/');
    const allowed = new Set<string>();
    for (const pattern of requestSegments[1] === 'api' ? [] : this.#patterns) {
      const params = matchPathParams(pattern, requestSegments);
      const route = params && pattern.byMethod.get(method);
      if (route) return { route, params };
      for (const other of params ? pattern.byMethod.keys() : []) allowed.add(other);
    }
    return { allowed: [...allowed] };
  }
}
