import { DESTINATIONS, getOrderingKey, PRECEDING_DIRECTORIES } from './workload.ts';

type Row = Record<string, string | number | Buffer | null>;
/** Queries the cluster's database directly, bypassing the store. */
export type Query = (sql: string) => Promise<Row[]> | Row[];

/** Records a cluster's accepted inputs and observed deliveries, and checks them against the database. */
export class DatabaseInspector {
  /** Maps each input to its job id, if the sender received one. */
  readonly accepted = new Map<string, string | undefined>();
  readonly doubled: string[] = [];
  /** The arrival time of each delivery. */
  #delivered = new Map<string, number>();

  get deliveryCount() {
    return this.#delivered.size;
  }

  hasDelivery(directory: string, input: string) {
    return this.#delivered.has(`${input} in ${directory}`);
  }

  recordDelivery(directory: string, text: string, timestamp: number) {
    // A task's successor contains the original input, and a fan-in's successor the id of its root job.
    const { input = text, parent } = text.startsWith('{') ? JSON.parse(text) : {};
    const delivery = `${parent ?? input} in ${directory}`;
    if (this.#delivered.has(delivery)) this.doubled.push(`${delivery} was delivered twice`);
    this.#delivered.set(delivery, timestamp);
  }

  /** Requires an idle cluster. A chain with a failed or cancelled job may lack deliveries. */
  async findViolations(query: Query) {
    const jobs = await query(
      'select job.seq, root, profile, input, info, status, error from job left join outcome on outcome.seq = job.seq order by 1',
    );
    const [lost, doubled, early]: string[][] = [[], [...this.doubled], []];
    const getRootId = ({ root, seq }: Row) => String(root ?? seq);
    const roots = jobs.filter(({ root }) => root === null);
    // A large input is not stored inline, so its name identifies it.
    const inputs = new Map(
      roots.map((job) => [getRootId(job), String(job.input ?? JSON.parse(String(job.info)).name)]),
    );

    // A failure that has been resolved is replaced by its replay.
    const resolved = new Set(
      (await query('select seq from failure where resolved_at is not null')).map(({ seq }) => seq),
    );
    const unresolved = jobs.filter(({ seq }) => !resolved.has(seq));

    const runs = new Set<string>();
    for (const job of unresolved) {
      const run = `${inputs.get(getRootId(job))} in ${String(job.profile)}`;
      if (runs.has(run)) doubled.push(`${run} became two jobs`);
      if (job.status === null) lost.push(`job ${String(job.seq)}, ${run}, never ended`);
      runs.add(run);
    }

    const stored = new Set(inputs.values());
    for (const [input, id] of this.accepted) {
      if (id ? inputs.get(id) !== input : !stored.has(input)) lost.push(`${input} was accepted, and has no such job`);
    }

    const abortedChains = new Set(
      jobs.filter(({ status }) => status === 'failed' || status === 'cancelled').map(getRootId),
    );
    const keyReleaseTimes = new Map<number, number>();
    for (const job of roots.filter((root) => !abortedChains.has(getRootId(root)))) {
      const input = inputs.get(getRootId(job))!;
      const getArrivalTime = (directory: string) =>
        this.#delivered.get(`${input} in ${directory}`) ??
        this.#delivered.get(`${getRootId(job)} in ${directory}`) ??
        NaN;
      for (const directory of DESTINATIONS[String(job.profile)]) {
        if (Number.isNaN(getArrivalTime(directory))) lost.push(`${input} never reached ${directory}`);
        if (PRECEDING_DIRECTORIES[directory]?.some((other) => getArrivalTime(other) > getArrivalTime(directory)))
          early.push(`${input} reached ${directory} too soon`);
      }
      if (job.profile !== 'ordered') continue;
      if (getArrivalTime('ordered') < keyReleaseTimes.get(getOrderingKey(input))!)
        early.push(`${input} was delivered before an earlier job of its key`);
      keyReleaseTimes.set(getOrderingKey(input), getArrivalTime('sequel'));
    }
    const failed = unresolved.filter(({ status }) => status === 'failed').map(({ error }) => String(error));
    return { lost, doubled, early, failed };
  }
}

/** Computes from the job rows the counts that `/api/stats` must return for an idle cluster. */
export async function countRows(query: Query) {
  const counts = { queued: 0, running: 0, waiting: 0, succeeded: 0, failed: 0, cancelled: 0 };
  const rows = await query(
    "select coalesce(status, 'queued') as status, count(*) as jobs from job left join outcome on outcome.seq = job.seq group by 1",
  );
  return { ...counts, ...Object.fromEntries(rows.map(({ status, jobs }) => [status, Number(jobs)])) };
}

/** Counts jobs without an outcome, pending rows, ordering entries and open waits. Zero for an idle cluster. */
export async function countUnfinished(query: Query) {
  const rows = ['job', 'pending', 'turn', "wait where status = 'open'"].map((from) => `(select count(*) from ${from})`);
  const [{ open }] = await query(`select ${rows.join(' + ')} - (select count(*) from outcome) as open`);
  return Number(open);
}
