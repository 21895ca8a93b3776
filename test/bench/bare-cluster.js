// The lower bound of job latency in this design: the same processes, threads, sockets and two synced commits, without
// TLS, authorization, profiles, scheduling or fencing. Arguments: the task as JSON, and a data directory.
import { deepStrictEqual } from 'node:assert';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import Sqlite from 'better-sqlite3';
import { pack, unpack } from 'msgpackr';
import { WebSocket, WebSocketServer } from 'ws';
import { measure } from './peers/measure.js';
import { mapOrder, createOrder } from './peers/orders.js';

const startThread = (...args) => new Worker(import.meta.filename, { workerData: args });
const startNode = async (...args) => (await once(fork(import.meta.filename, args), 'message'))[0];

async function connect(url) {
  const socket = new WebSocket(url);
  await once(socket, 'open');
  return socket;
}

const ROLES = {
  database(directory) {
    const database = new Sqlite(join(directory, 'bare.db'));
    database.exec('pragma journal_mode = wal; pragma synchronous = full');
    const [job, outcome] = ['job', 'outcome'].map((table) =>
      database
        .exec(`create table ${table} (id integer primary key, body)`)
        .prepare(`insert into ${table} values (?, ?)`),
    );
    parentPort.on('message', (message) => {
      (message.hasEnded ? outcome : job).run(message.id, message.body);
      parentPort.postMessage(message);
    });
  },
  converter() {
    parentPort.on('message', ({ id, body }) =>
      parentPort.postMessage({ id, body: JSON.stringify(mapOrder(JSON.parse(body))), hasEnded: true }),
    );
  },
  async controller(directory) {
    const database = startThread('database', directory);
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    const sockets = [];
    server.on('connection', (socket) =>
      sockets.push(socket.on('message', (bytes) => database.postMessage(unpack(bytes)))),
    );
    database.on('message', (message) => sockets[message.hasEnded ? 2 : message.id % 2].send(pack(message)));
    await once(server, 'listening');
    process.send(`ws://127.0.0.1:${server.address().port}`);
  },
  async worker(url) {
    const [socket, converter] = [await connect(url), startThread('converter')];
    socket.on('message', (bytes) => converter.postMessage(unpack(bytes)));
    converter.on('message', (message) => socket.send(pack(message)));
    process.send('ready');
  },
};

const [role, argument] = isMainThread ? process.argv.slice(2) : workerData;
if (role in ROLES) {
  process.on('disconnect', () => process.exit());
  await ROLES[role](argument);
} else {
  const url = await startNode('controller', argument);
  await Promise.all([startNode('worker', url), startNode('worker', url)]);
  const socket = await connect(url);
  async function runSingleJob(id) {
    const start = performance.now();
    socket.send(pack({ id, body: JSON.stringify(createOrder(id)) }));
    const [bytes] = await once(socket, 'message');
    const elapsed = performance.now() - start;
    deepStrictEqual(JSON.parse(unpack(bytes).body), mapOrder(createOrder(id)));
    return elapsed;
  }
  console.log(JSON.stringify(await measure(JSON.parse(role), { runSingleJob })));
  process.exit();
}
