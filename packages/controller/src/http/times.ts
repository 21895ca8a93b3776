export function toIsoString(ms: number): string;
export function toIsoString(ms: number | null): string | null;
export function toIsoString(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}
