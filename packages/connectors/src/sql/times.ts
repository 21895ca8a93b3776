const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(\.\d+)?(?:(Z)|([+-])(\d\d):?(\d\d)?:?(\d\d)?)?$/;

/**
 * A date with a time as ISO text, in UTC if it has an offset. The fraction is carried as text, since a `Date` would
 * lose microseconds. Gives `undefined` for any other text.
 */
export function toIsoTime(text: string): string | undefined {
  const [, date, time, seconds = ':00', fraction = '', utc, sign, hours, minutes = 0, rest = 0] = TIME.exec(text) ?? [];
  if (!date) return undefined;
  const local = `${date}T${time}${seconds}`;
  const offset = sign ? Number(`${sign}1`) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(rest)) : 0;
  if (offset === 0) return local + fraction + (utc || sign ? 'Z' : '');
  const parsed = new Date(`${local}Z`);
  // A `Date` takes 30 February for a day in March.
  if (parsed.toJSON()?.slice(0, 19) !== local) return undefined;
  return `${new Date(parsed.getTime() - offset * 1000).toISOString().slice(0, 19)}${fraction}Z`;
}
