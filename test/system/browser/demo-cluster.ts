// A cluster with a wholesaler's sample data: mostly successful jobs, and one example of each kind of failure.
import { afterAll, beforeAll } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { serveHttp } from '../../support/loopback.ts';

const CUSTOMERS = ['Nordlicht Handel', 'Brightwater Foods', 'Alder & Finch', 'Maison Verte', 'Kestrel Marine'];
const COUNTRIES = ['DE', 'GB', 'GB', 'FR', 'NL'];

export function createOrderFile(number, { lines = 9, badLine } = {}) {
  const customer = number % CUSTOMERS.length;
  const rows = Array.from({ length: lines }, (_, index) => {
    const qty = index + 2 === badLine ? '12 pcs' : 1 + ((number * 7 + index * 5) % 40);
    const price = (3 + ((number + index * 37) % 900) / 10).toFixed(2);
    const status = index === 3 ? 'cancelled' : 'open';
    return [number, CUSTOMERS[customer], COUNTRIES[customer], `A-${1040 + index * 13}`, qty, price, status].join(',');
  });
  return `order,customer,country,article,qty,price,status\n${rows.join('\n')}\n`;
}

export const ORDERS = `name: orders
description: Order files from the web shop
read:
  format: csv
  columns:
    qty: integer
    price: number
steps:
  - filter: record.status !== 'cancelled'
  - map:
      order: record.order
      customer: record.customer
      country: lookup('countries', record.country)
      article: record.article
      total: record.price * record.qty
  - script: |
      if (record.total > 1000) log('large line', record.article);
      return record;
write:
  format: jsonl
responses:
  - type: file
    directory: out/orders
    name: \${job.id}.jsonl
  - type: profile
    profile: invoices
  - type: profile
    profile: archive
    queue: LoadBalanceTask
`;

function createDefinitions(partner) {
  return {
    '/secrets/ERP_TOKEN': 'not-a-real-token',
    '/tables/countries': 'code,name\nDE,Germany\nFR,France\nGB,United Kingdom\nNL,Netherlands\n',
    '/modules/articles': 'export function family(article) {\n  return article.split("-")[0];\n}\n',
    '/connections/erp': `name: erp\ntype: http\noptions:\n  url: ${partner}/erp\n`,
    '/connections/carrier': `name: carrier\ntype: http\noptions:\n  url: ${partner}/down\n`,
    '/profiles/archive': 'name: archive\ndescription: Keeps every order for the auditors\n',
    '/profiles/ledger':
      'name: ledger\ndescription: Books invoices in the general ledger\nread: { format: json }\nwrite: { format: csv }\n',
    '/profiles/invoices': `name: invoices
description: Invoice lines for accounting
read: { format: jsonl }
write: { format: json }
responses:
  - { type: profile, profile: ledger }
`,
    '/profiles/orders': ORDERS,
    '/profiles/shipments': `name: shipments
description: Despatch notes to the carrier
retry: { attempts: 5, delay: 4m }
responses:
  - { type: http, url: '${partner}/down' }
`,
    '/profiles/price-list': `name: price-list
description: The supplier's prices
agent: { type: fetch, url: '${partner}/down', schedule: '* * * * * *' }
`,
    '/profiles/labels': 'name: labels\ndescription: Parcel labels for the warehouse\nroute: { labels: [printer] }\n',
    '/profiles/stock':
      'name: stock\ndescription: Stock levels for the marketplace\nenabled: false\nread: { format: csv }\n',
  };
}

/** A partner's web service, which responds with 503 at `/down`. */
function startPartner() {
  return serveHttp((request, response) => response.writeHead(request.url.startsWith('/down') ? 503 : 200).end());
}

/** Resolves with the ids of a job that succeeded, one that failed and one that waits. */
async function seedCluster(cluster, partner) {
  for (const [path, source] of Object.entries(createDefinitions(partner.url))) await cluster.api('PUT', path, source);
  await cluster.api(
    'PUT',
    '/profiles/orders',
    ORDERS.replace('from the web shop', 'from the web shop and the marketplace'),
  );
  const runOrder = (number, options) =>
    cluster.run('orders', createOrderFile(number, options), `name=order-${number}.csv`);
  await Promise.all(Array.from({ length: 8 }, (_, index) => runOrder(4700 + index)));
  const failed = await runOrder(4711, { badLine: 6 });
  const succeeded = await runOrder(4712);
  const waiting = await cluster.submit(
    'shipments',
    '{"parcel":"00340434161094015902","order":4702}',
    'name=despatch-4702.json',
  );
  await cluster.submit('labels', 'order 4703', 'name=label-4703.txt');
  return { succeeded: succeeded.id, failed: failed.id, waiting };
}

/** Starts and fills a cluster before a suite's tests, and passes it to `onReady`. */
export function shareDemoCluster(options, onReady) {
  let cluster, partner;
  beforeAll(async () => {
    partner = await startPartner();
    cluster = await startCluster(options);
    onReady({ cluster, partner, jobs: await seedCluster(cluster, partner) });
  });
  afterAll(() => Promise.all([cluster?.destroy(), partner?.close()]));
}
