/**
 * The message versions that this release supports. Unknown fields and message types are ignored, so an optional
 * addition needs no new version. Any other change raises `newest`, and the old form remains supported for at least
 * one more release, until `oldest` is raised.
 */
const SUPPORTED_VERSIONS = { oldest: 1, newest: 1 };
const HEADER = 'yardmaster-messages';

/** Sent with the WebSocket upgrade request. */
export const VERSION_HEADERS = { [HEADER]: `${SUPPORTED_VERSIONS.oldest}-${SUPPORTED_VERSIONS.newest}` };

/** The HTTP status for an upgrade request with incompatible versions. */
export const NO_SHARED_VERSION = 426;

/** Returns an error message if the version range in `headers` does not overlap `SUPPORTED_VERSIONS`. */
export function getVersionConflict(headers: Record<string, unknown>): string | undefined {
  const [oldest = 1, newest = oldest] = /^\d+-\d+$/.exec(String(headers[HEADER]))?.[0].split('-').map(Number) ?? [];
  if (oldest > SUPPORTED_VERSIONS.newest)
    return "the controller's release is too old for this one's messages: upgrade the controllers first";
  if (newest < SUPPORTED_VERSIONS.oldest) return "this release is too old for the controller's messages: upgrade it";
  return undefined;
}
