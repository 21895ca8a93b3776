// Entry point of a thread that converts parts of one job's input. It responds in request order.
import { parentPort, workerData } from 'node:worker_threads';
import type { HelperConfig } from '../conversion/parallel/helper-contract.ts';
import { PartConverter, compileHelperStages } from '../conversion/parallel/part-converter.ts';
import { getTransferList } from './thread-rpc.ts';
import type { FromHelper, ToHelper } from './helper-threads.ts';

const config = workerData as HelperConfig;
const converter = new PartConverter(compileHelperStages(config), config.job);
const port = parentPort!;

port.on('message', ({ isInit, bytes, lengths }: ToHelper) => {
  let offset = 0;
  const part = lengths.map((length) => bytes.subarray(offset, (offset += length)));
  if (isInit) return converter.initialize(part);
  const converted = converter.convert(part);
  port.postMessage(converted satisfies FromHelper, converted?.output.flatMap(getTransferList) ?? []);
});
port.postMessage('ready' satisfies FromHelper);
