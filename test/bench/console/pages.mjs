/** The calls that each page of the Control Center makes concurrently, for a store filled by `fillStore`. */
export function listPages({ jobs, start, stepMs }) {
  const formatTime = (index) => new Date(start + index * stepMs).toISOString();
  const old = Math.floor(jobs / 30) * 10 + 1;
  const list = (query) => [`/jobs?limit=50&${query}`, '/stats'];
  return {
    overview: ['/overview', '/series?range=15m', '/jobs?status=failed&limit=5'],
    'overview, a week': ['/overview', '/series?range=7d', '/jobs?status=failed&limit=5'],
    jobs: list(''),
    'jobs, an old page': list(`cursor=${old}`),
    'jobs of a rare profile': list('profile=price-lists'),
    ...Object.fromEntries(
      ['queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled'].map((status) => [
        `jobs that are ${status}`,
        list(`status=${status}`),
      ]),
    ),
    'failed jobs of a profile': list('status=failed&profile=edi-orders'),
    'jobs of a rare node': list('node=edi-worker'),
    'jobs of a time': list(`from=${formatTime(old)}&to=${formatTime(old + 1000)}`),
    'jobs of a chain': list(`root=${old}`),
    'search for an id': list(`q=${old}`),
    'search that finds nothing': list('q=PO-0815'),
    job: [`/jobs/${old}`, `/jobs/${old}/chain`, `/jobs/${old}/input/text`],
    profiles: ['/profiles'],
    profile: ['/profiles/orders', '/profiles/orders/versions', '/jobs?profile=orders&limit=20'],
    nodes: ['/overview', '/events'],
    administration: ['/users', '/tokens', '/secrets', '/audit'],
  };
}
