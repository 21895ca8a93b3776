import { Queue, Worker } from 'bullmq';

const parseConnection = (url) => ({ host: '127.0.0.1', port: Number(new URL(url).port) });

export async function producer({ url, links }) {
  const [first, last] = [0, links - 1].map((link) => new Queue(`link-${link}`, { connection: parseConnection(url) }));
  return {
    add: (orders) => first.addBulk(orders.map((data) => ({ name: 'order', data }))),
    addOne: (data) => first.add('order', data),
    countCompleted: () => last.getCompletedCount(),
  };
}

export async function worker({ url, links }, convert, onCompleted) {
  const connection = parseConnection(url);
  for (let link = 0; link < links; link++) {
    const next = link + 1 < links && new Queue(`link-${link + 1}`, { connection });
    const pass = async ({ data }) => void (await next.add('order', { ...data, [`link${link}`]: data.qty + link }));
    const linkWorker = new Worker(`link-${link}`, next ? pass : async ({ data }) => convert(data), {
      connection,
      concurrency: 200,
    });
    if (onCompleted) linkWorker.on('completed', onCompleted);
    await linkWorker.waitUntilReady();
  }
}
