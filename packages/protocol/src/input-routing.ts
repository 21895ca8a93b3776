/** The prefix of a shared source (a directory or an HTTP path) when its name is used as a job's profile. */
export const SHARED_SOURCE_PREFIX = '@';

/** The id step from a shared source's job to the job of the profile that claimed its input. */
export const CLAIMED_STEP = 'claimed';

export function isSharedSource(profile: string): boolean {
  return profile.startsWith(SHARED_SOURCE_PREFIX);
}

/** Whether the job `id` is the first to convert its chain's input. */
export function isFirstConversion(id: string): boolean {
  const dotIndex = id.indexOf('.');
  return dotIndex < 0 || id.slice(dotIndex + 1) === CLAIMED_STEP;
}
