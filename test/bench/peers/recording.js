import pg from 'pg';

/** Calls `listener` after a query matching `statement` commits. Neither PostgreSQL peer has an event for that. */
export function onRecorded(statement, listener) {
  const ready = Reflect.get(pg.Query.prototype, 'handleReadyForQuery');
  pg.Query.prototype.handleReadyForQuery = function (...values) {
    if (statement.test(this.text)) listener();
    return ready.apply(this, values);
  };
}
