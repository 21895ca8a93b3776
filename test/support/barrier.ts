import { EventEmitter, once } from 'node:events';
import { serveHttp } from './loopback.ts';

interface Arrival {
  node: string;
  pass(): void;
}

/** Blocks each job that runs `step` in mid-conversion, until the test releases it. */
export async function startBarrier() {
  const arrivals: Arrival[] = [];
  const events = new EventEmitter();
  const { url } = await serveHttp((request, response) => {
    arrivals.push({ node: request.url!.slice(1), pass: () => void response.end() });
    events.emit('arrival');
  });
  return {
    /** Returns the name of the worker. */
    step: { script: `await fetch('${url}/' + job.node); return job.node;` },
    async next() {
      if (arrivals.length === 0) await once(events, 'arrival');
      return arrivals.shift()!;
    },
  };
}
