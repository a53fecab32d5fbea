// A BullMQ worker in the chaos test. It writes the same history as workerRole.
const { openSync, writeSync } = require('node:fs');
const { Worker } = require('bullmq');

const [addr, path] = process.argv.slice(2);
const [host, port] = addr.split(':');
const history = openSync(path, 'a');
const record = (what, job) => writeSync(history, `${what} ${job.data} ${job.id} ${job.attemptsStarted} ${Date.now()}\n`);

const worker = new Worker('chaos', async (job) => {
  record('start', job);
  if (job.data % 50 === 1 && job.attemptsMade === 0) {
    record('again', job);
    throw new Error('first attempt');
  }
  record('done', job);
}, { connection: { host, port: Number(port) }, prefix: 'bull:prod', concurrency: 10, lockDuration: 4000, stalledInterval: 500, maxStalledCount: 1000 });
worker.on('error', () => {});
process.on('SIGTERM', () => worker.close().then(() => process.exit(0)));
