/** The proxy that an environment variable names, in either letter case. As for curl, the scheme may be left out. */
export function getProxyUrl(variable: 'http_proxy' | 'https_proxy'): string | undefined {
  const value = process.env[variable] || process.env[variable.toUpperCase()];
  return value && !value.includes('://') ? `http://${value}` : value;
}

/** The `proxyEnv` of a `node:http` agent. */
export function getProxyEnvironment(): NodeJS.ProcessEnv {
  const { no_proxy, NO_PROXY } = process.env;
  const httpProxy = getProxyUrl('http_proxy');
  return {
    HTTP_PROXY: httpProxy,
    HTTPS_PROXY: getProxyUrl('https_proxy') ?? httpProxy,
    NO_PROXY: no_proxy ?? NO_PROXY,
  };
}
