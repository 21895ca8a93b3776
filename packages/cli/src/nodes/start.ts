import type { NodeStarted, Supervisor } from '@yardmaster/node/supervisor';
import { launchNode, formatLogin, onStopSignal, shortenPath } from './launch.ts';

function getWorkerFlags({ name, ports, anyPort }: NodeStarted, workerNumber: number): Record<string, unknown> {
  const httpPort = anyPort ? 0 : Number(ports.httpPort) + workerNumber;
  return {
    httpPort,
    join: '',
    multicast: false,
    name: `${name.replace(/-controller-\d+$/, '')}-worker-${httpPort || workerNumber}`,
  };
}

/** Runs a controller and workers on this machine until SIGINT or SIGTERM. Resolves with the exit code. */
export async function startLocalCluster({
  workers: count,
  examples,
  ...flags
}: {
  workers: number;
  examples?: string;
}): Promise<number> {
  const controller = launchNode('controller', flags);
  const workers: Supervisor[] = [];
  let isStopping = false;
  const stop = (): void => {
    isStopping = true;
    for (const node of [...workers, controller]) node.stop('together');
  };
  onStopSignal(stop);

  const started = await controller.started;
  if (!started) return controller.ended;
  for (let workerNumber = 1; workerNumber <= count && !isStopping; workerNumber++)
    workers.push(launchNode('worker', { ...flags, ...getWorkerFlags(started, workerNumber) }));
  // If one node fails permanently, stop the others. It has already printed its error.
  for (const node of [controller, ...workers]) void node.ended.then((code) => code !== 0 && stop());
  const ready = await Promise.all(workers.map((worker) => worker.started));

  const rows = [
    ['Login', started.password ? formatLogin(started.password) : 'admin, with the password from the first start'],
  ];
  if (!isStopping) {
    rows.unshift(['Control Center', started.url]);
    rows.push(['HTTP agents', ready.map((worker) => worker?.url).join('  ')], ['Files', shortenPath(started.files)]);
    const examplesReport =
      examples === undefined
        ? undefined
        : await (await import('./run-examples.ts')).runExamples(examples, started, count > 0);
    const table = rows.map(([label, value]) => `  ${label!.padEnd(16)}${value}`).join('\n');
    console.log(
      `\nYardmaster is running, with a controller and ${count} worker${count === 1 ? '' : 's'}.\n\n${table}\n${examplesReport ?? ''}\nCtrl-C stops it.\n`,
    );
  } else if (started.password) {
    console.log(`Login: ${formatLogin(started.password)}`);
  }
  return Math.max(...(await Promise.all([controller, ...workers].map((node) => node.ended))));
}
