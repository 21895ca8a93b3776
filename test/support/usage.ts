import { readdirSync, readFileSync } from 'node:fs';

/** Reads the memory use and open file count of the process `pid` from /proc. */
export function getProcessUsage(pid: number) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const readMegabytes = (field: string) => Number(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(status)![1]) / 1024;
  return {
    memoryMb: readMegabytes('VmRSS'),
    peakMb: readMegabytes('VmHWM'),
    handles: readdirSync(`/proc/${pid}/fd`).length,
  };
}
