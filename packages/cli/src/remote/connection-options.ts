export interface ConnectionOptions {
  url?: string;
  token?: string;
  data?: string;
  config?: string;
}

const DEFAULT_URL = 'http://127.0.0.1:8080';

function parseUrls(list: string): URL[] {
  return list.split(',').map((text) => {
    if (/^ *https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
    throw new Error(`"${text}" is not the address of a controller; write one such as ${DEFAULT_URL}`);
  });
}

/** Resolves the URLs and the token. Precedence: flags, environment, then `local.json` in the data directory. */
export async function resolveConnection({
  data,
  config,
  ...flags
}: ConnectionOptions): Promise<{ urls: URL[]; token: string }> {
  const environment = data === undefined ? process.env : {};
  const url = flags.url ?? (environment.YARDMASTER_URL || undefined);
  const token = (flags.token ?? environment.YARDMASTER_TOKEN)?.trim() || undefined;
  if (token && !/^[!-~]+$/.test(token))
    throw new Error('the token has a space or a character that no token has; copy it again');
  if (url && token) return { urls: parseUrls(url), token };

  const { readLocalAccess, readStorageSettings } = await import('@yardmaster/node');
  const dataDirectory = readStorageSettings({ data, config }).data;
  const local = await readLocalAccess(dataDirectory);
  const urls = parseUrls(url ?? local?.url ?? DEFAULT_URL);
  if (token) return { urls, token };
  // The token in `local.json` has the admin role, so it is sent only to the origin in that file.
  if (local && urls.every(({ origin }) => origin === new URL(local.url).origin)) return { urls, token: local.token };
  throw new Error(
    url
      ? `${url} needs a token: set YARDMASTER_TOKEN`
      : `no controller has run in ${dataDirectory}: start one, name its directory with --data, or set YARDMASTER_URL and YARDMASTER_TOKEN`,
  );
}
