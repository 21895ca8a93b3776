export const ALERT_KINDS = ['failures', 'backlog', 'lost-node', 'silence'] as const;
export type AlertKind = (typeof ALERT_KINDS)[number];
