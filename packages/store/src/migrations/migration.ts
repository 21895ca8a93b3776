/** The DDL fragments that differ between the two databases. */
export interface SchemaDialect {
  postgres: boolean;
  int: string;
  bytes: string;
  /** Text that sorts by its bytes, whatever the database's locale. */
  name: string;
  /** An auto-incrementing primary key. */
  serial: string;
  /** The options for a table that is accessed only by its primary key. */
  byKey: string;
}

/**
 * Nodes of older releases keep running during and after a migration. So it may only add tables, indexes that reject no
 * row, and columns that are nullable or have a default. Any other migration must set `breaksOlderNodes`.
 */
export type Migration = ((dialect: SchemaDialect) => string[]) & { breaksOlderNodes?: true };
