import { join } from 'node:path';
import { openStore } from '@yardmaster/store';
import { sql } from 'kysely';

/** Runs a query on a cluster's own database. */
export async function queryCluster(cluster, text) {
  const database = cluster.settings.database ?? join(cluster.data, 'yardmaster.db');
  const store = await openStore({ database, data: cluster.data, role: 'worker' });
  try {
    return (await sql.raw(text).execute(store.database.sql)).rows;
  } finally {
    await store.close();
  }
}

export async function getResponseStatus(cluster, method, path) {
  const response = await cluster.fetch(`/api${path}`, { method });
  await response.arrayBuffer();
  return response.status;
}

/** Triggers retention, and resolves once a run that started after this call has completed. */
export async function runRetention(cluster, expect) {
  await cluster.api('POST', '/retention/clean');
  await expect.poll(() => cluster.api('GET', '/retention')).toMatchObject({ cleaning: false, problem: null });
}

/** Resolves with the alerts that `profile` received as job inputs, oldest first. */
export async function listAlerts(cluster, profile) {
  const jobs = (await cluster.listJobs(`profile=${profile}`)).reverse();
  return Promise.all(jobs.map(async ({ id }) => JSON.parse(await cluster.getPayload(id, 'input'))));
}

export async function runBulkAction(cluster, expect, request) {
  const { id } = await cluster.api('POST', '/bulk', request);
  await expect.poll(async () => (await cluster.api('GET', `/bulk/${id}`)).endedAt).not.toBeNull();
  return cluster.api('GET', `/bulk/${id}`);
}
