import { canSubmit, getRootId, isJobId, RequestError, type Principal } from '@yardmaster/protocol';
import { createPage } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import { canViewData, type Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';
import { ConfirmationRequiredError } from './confirmation.ts';
import { assertPayloadsRetained, createJobQuery, getRunningJobNodes, requireJob } from './lookup.ts';
import { awaitCompletion, loadJobView, toJobSummary } from './views.ts';

const SEARCH_BUDGET_MS = 80;

export const jobRoutes = {
  async 'GET /jobs'(call) {
    const { limit, cursor, ...filter } = call.query;
    const { history } = call.store;
    const [includeData, runningNodes] = [canViewData(call.caller), await getRunningJobNodes(call)];
    const { numbers, next } = await history.search(createJobQuery(filter, includeData), runningNodes, {
      limit,
      cursor,
      budgetMs: SEARCH_BUDGET_MS,
    });
    const rows = await history.readRows(numbers, runningNodes);
    // A job's status may have changed between the search and the read of its row.
    const current = rows.filter(({ status }) => status === (filter.status ?? status));
    const [reached] = next !== undefined && numbers.length < limit ? await history.readRows([next], runningNodes) : [];
    return {
      items: current.map((row) => toJobSummary(row, includeData)),
      next: next === undefined ? null : String(next),
      searchedTo: toIsoString(reached?.createdAt ?? null),
    };
  },

  async 'GET /jobs/:id'(call) {
    const { caller, params } = call;
    const job = await loadJobView(call, params.id, canViewData(caller));
    const assertVisible = (principal: Principal): void => {
      if (principal.role === 'submitter' && !canSubmit(principal, job.profile))
        throw createNotFoundError('job', params.id);
    };
    assertVisible(caller);
    if (call.query.wait === undefined || job.endedAt !== null) return job;
    await awaitCompletion(call, job.id, call.query.wait);
    const currentCaller = await call.reauthorize();
    assertVisible(currentCaller);
    return loadJobView(call, job.id, canViewData(currentCaller));
  },

  async 'GET /jobs/:id/chain'(call) {
    const { params, query } = call;
    const { history } = call.store;
    if (!isJobId(params.id) || !(await history.findSequenceNumber(params.id)))
      throw createNotFoundError('job', params.id);
    const root = getRootId(params.id);
    const descendants = await history.listDescendants(root, query.cursor ?? '', query.limit + 1);
    const rows = await history.readRows(
      query.cursor === undefined ? [root, ...descendants] : descendants,
      await getRunningJobNodes(call),
    );
    const jobs = rows.map((row) => toJobSummary(row, canViewData(call.caller)));
    return createPage(jobs, query.limit, ({ id }) => id);
  },

  async 'POST /jobs/:id/retry'(call) {
    const stored = await requireJob(call, call.params.id);
    const { id } = stored;
    assertPayloadsRetained(stored);
    const { retriedIds, reasons } = await call.leader.retry([id], call.query);
    if (reasons[0] !== undefined) throw new ConfirmationRequiredError(reasons[0]);
    if (retriedIds.length > 0) await call.audit('job.retry', id, call.query.force ? 'forced' : undefined);
    const job = await loadJobView(call, id, true);
    if (retriedIds.length > 0) return job;
    throw new RequestError(
      409,
      `job ${id} is in the state ${job.status}, and only a failed or cancelled job can be retried`,
    );
  },

  async 'POST /jobs/:id/cancel'(call) {
    const { id } = await requireJob(call, call.params.id);
    const isCancelled = (await call.leader.cancel([id])).length > 0;
    if (isCancelled) await call.audit('job.cancel', id);
    const job = await loadJobView(call, id, true);
    if (isCancelled) return job;
    const rule = 'only a job that has not ended, on a worker that answers, can be cancelled';
    throw new RequestError(409, `job ${id} is in the state ${job.status}, and ${rule}`);
  },

  async 'POST /jobs/:id/dismiss'(call) {
    const { leader, caller, query } = call;
    const { id, seq } = await requireJob(call, call.params.id);
    const isNew = (await leader.dismiss([seq], caller.actor, query.note)) > 0;
    if (isNew) await call.audit('job.dismiss', id, query.note);
    const job = await loadJobView(call, id, true);
    if (job.resolution) return job;
    throw new RequestError(409, `job ${id} is in the state ${job.status}, and only a failed job can be dismissed`);
  },
} satisfies Partial<Routes>;
