// The frame of a Node contender in the benchmark. It mirrors runChild in bench/child.go.
const { createInterface } = require('node:readline');
const { readFileSync, existsSync } = require('node:fs');

const orders = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
exports.awaitOrder = async () => void (await orders.next());

async function main(w, prepare) {
  const run = await prepare();
  console.log('ready');
  await exports.awaitOrder();
  const cpu = process.cpuUsage();
  const began = performance.now();
  const result = await run();
  const seconds = (performance.now() - began) / 1000;
  const { user, system } = process.cpuUsage(cpu);
  const status = existsSync('/proc/self/status') ? readFileSync('/proc/self/status', 'utf8') : '';
  const memoryMB = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? 0) / 1024;
  console.log(JSON.stringify({ operations: w.jobs, seconds, cpuSeconds: (user + system) / 1e6, memoryMB, ...result }));
}

// prepare returns what is timed.
exports.measure = (w, prepare) => main(w, prepare).catch((error) => {
  console.error(error);
  process.exit(1);
});
