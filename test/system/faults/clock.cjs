// Preloaded into a node and its threads. Offsets the wall clock by the milliseconds in CLOCK_FILE, which may change.
const { readFileSync } = require('node:fs');

const TrueDate = Date;
let skewMs = 0;
const read = () => (skewMs = Number(readFileSync(process.env.CLOCK_FILE, 'utf8')));
const now = () => TrueDate.now() + skewMs;

read();
setInterval(read, 250).unref();
globalThis.Date = new Proxy(TrueDate, {
  get: (target, key) => (key === 'now' ? now : target[key]),
  construct: (target, values, kind) => Reflect.construct(target, values.length > 0 ? values : [now()], kind),
});
