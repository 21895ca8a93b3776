import { getErrorCode, getErrorMessage } from './errors.ts';

/** TLS client options for pg and mysql2. */
export interface DatabaseTlsSettings {
  rejectUnauthorized: boolean;
  /** Present if the certificate need not name the host. */
  checkServerIdentity?: () => undefined;
  ca?: string;
  cert?: string;
  key?: string;
  passphrase?: string;
}

export interface DatabaseTls {
  /** The URL without its TLS parameters. */
  url: string;
  /** `false` if the URL disables TLS, and `undefined` if it has no TLS parameters. */
  ssl: DatabaseTlsSettings | false | undefined;
  /** PostgreSQL-only options, named as in pg. */
  sslnegotiation?: 'direct';
  enableChannelBinding?: true;
}

// Parameter names and modes are compared in lower case and without separators.
const TLS_PARAMETER =
  /ssl|tls|cert|encrypt|encmode|truststore|keystore|channelbinding|^(verify|secure|ca|cafile|keyfile)$/;
const MODE_PARAMETER = /^((use|require|enable)?(ssl|tls)(mode|enabled)?|sslaccept|encrypt|secure)$/;
const FILE_PARAMETERS = new Map<string, 'ca' | 'cert' | 'key'>([
  ['sslrootcert', 'ca'],
  ['sslca', 'ca'],
  ['sslcert', 'cert'],
  ['sslkey', 'key'],
]);
/** No mode falls back to plain text, so `prefer` and `allow` require TLS too. */
const MODES = [
  ['no-verify', /^(noverify|skipverify)$/],
  ['verify-full', /^(verify(full|identity)|strict)$/],
  ['verify-ca', /^verifyca$/],
  ['require', /^(required?|prefer(red)?|allow|true|1|on|yes)$/],
  ['disable', /^(disabled?|false|0|off|no)$/],
] as const;

const normalize = (text: string): string => text.toLowerCase().replace(/[^a-z\d]/g, '');

/** Whether the URL parameter `name` configures encryption in any common client. */
export const isTlsParameter = (name: string): boolean => TLS_PARAMETER.test(normalize(name));

/**
 * Extracts the TLS parameters from a PostgreSQL or MySQL URL. The drivers ignore unknown parameters and then
 * connect in plain text; here each one takes effect or throws.
 */
export function parseDatabaseTls(url: string, readFile: (path: string) => string): DatabaseTls {
  const [, base, query = ''] = /^([^?]*)(?:\?(.*))?$/s.exec(url)!;
  const otherParameters: string[] = [];
  const modes = new Set<(typeof MODES)[number][0]>();
  const settings: Partial<DatabaseTlsSettings> = {};
  const postgresOptions: Pick<DatabaseTls, 'sslnegotiation' | 'enableChannelBinding'> = {};
  let isLibpqCompatible = false;

  for (const parameter of query.split('&').filter(Boolean)) {
    const [[rawName, value] = ['', '']] = new URLSearchParams(parameter);
    const name = normalize(rawName);
    const fileOption = FILE_PARAMETERS.get(name);
    if (name === 'uselibpqcompat') isLibpqCompatible = value === 'true';
    else if (!isTlsParameter(name)) otherParameters.push(parameter);
    else if (name === 'ssl' && value.startsWith('{'))
      Object.assign(settings, { rejectUnauthorized: true }, JSON.parse(value));
    else if (MODE_PARAMETER.test(name)) modes.add(parseMode(rawName, value));
    else if (name === 'sslrootcert' && value === 'system') modes.add('verify-full');
    else if (fileOption) settings[fileOption] = readFile(value);
    else if (name === 'sslpassword') settings.passphrase = value;
    else if (name === 'sslnegotiation' && value === 'direct') postgresOptions.sslnegotiation = value;
    else if (name === 'channelbinding' && /^(require|prefer)$/.test(value)) postgresOptions.enableChannelBinding = true;
    else if (!/^(sslnegotiation=postgres|(channelbinding|gssencmode)=disable)$/.test(`${name}=${value}`))
      throw new Error(
        `the URL's TLS parameter "${rawName}" is not supported; use sslmode, sslrootcert, sslcert, sslkey and sslpassword`,
      );
  }

  const result = { url: otherParameters.length > 0 ? `${base}?${otherParameters.join('&')}` : base! };
  let mode = MODES.find(([candidate]) => modes.has(candidate))?.[0];
  if (mode === 'disable') return { ...result, ssl: false };
  if (!mode && Object.keys({ ...settings, ...postgresOptions }).length === 0) return { ...result, ssl: undefined };
  if (isLibpqCompatible && mode === 'require') mode = settings.ca ? 'verify-ca' : 'no-verify';
  const ssl = { rejectUnauthorized: mode !== 'no-verify', ...settings };
  // Anyone can get a certificate from a public CA, so the host name check is skipped only with a private one.
  if (mode === 'verify-ca' && ssl.ca) ssl.checkServerIdentity = () => undefined;
  return { ...result, ...postgresOptions, ssl };
}

function parseMode(parameterName: string, value: string): (typeof MODES)[number][0] {
  const mode = MODES.find(([, pattern]) => pattern.test(normalize(value)))?.[0];
  if (mode) return mode;
  throw new Error(
    `the URL's TLS parameter "${parameterName}" has the unknown value ${JSON.stringify(value)}; use require, verify-ca, no-verify or disable`,
  );
}

/**
 * The remedy for a database connection that failed over TLS, or `undefined` for any other error.
 * `caHint` is the sentence that says how to name a certificate authority.
 */
export function getTlsHint(error: unknown, caHint: string): string | undefined {
  // mysql2 replaces the code of a TLS error, and keeps its message.
  const text = `${getErrorCode(error)} ${getErrorMessage(error)}`;
  if (/self.signed certificate|unable to (verify the first|get (local )?issuer) certificate/.test(text))
    return `The server's certificate is signed by an authority that is not trusted. ${caHint}`;
  if (/does not match certificate/.test(text))
    return "Put a host name from the server's certificate in the URL, or use sslmode=verify-ca with sslrootcert=PATH.";
  if (/certificate (has expired|is not yet valid)/.test(text))
    return "Renew the server's certificate, or correct this machine's clock.";
  if (/does not support (SSL|secure) connection/.test(text))
    return 'Turn TLS on at the server, or connect in plain text with sslmode=disable.';
  if (/pg_hba\.conf.*(no encryption|SSL off)|insecure transport|SSL required/.test(text))
    return 'If the server accepts only TLS, add sslmode=require to the URL. Otherwise allow this host on the server.';
  if (/TLS parameter/.test(text)) return 'Correct that parameter in the URL.';
  if (/^(ENOENT|EACCES) .*open '/.test(text))
    return "Make the file that the URL's sslrootcert, sslcert or sslkey names readable on every node.";
  return undefined;
}
