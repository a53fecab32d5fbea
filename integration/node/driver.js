// Runs the snippets that the Go tests send, one JSON line each, against real BullMQ.
const { createInterface } = require('node:readline');
const { once } = require('node:events');

const [packageName, host, port] = process.argv.slice(2);
const bullmq = require(packageName);
const connection = { host, port: Number(port) };
const base = { connection, prefix: 'bull:prod' };
const queues = new Map();

const scope = {
  require, once, bullmq, connection, base,
  // Snippets keep things here between calls.
  state: {},
  queue(name, options = {}) {
    const key = JSON.stringify([name, options.prefix]);
    if (!queues.has(key)) queues.set(key, new bullmq.Queue(name, { ...base, ...options }).on('error', () => {}));
    return queues.get(key);
  },
  worker: (name, handler, options = {}) => new bullmq.Worker(name, handler, { ...base, ...options }).on('error', () => {}),
  flows: () => (scope.state.flows ??= new bullmq.FlowProducer(base)),
};

const AsyncFunction = (async () => {}).constructor;

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const { code, arg } = JSON.parse(line);
    try {
      const value = await new AsyncFunction(...Object.keys(scope), 'arg', code)(...Object.values(scope), arg);
      console.log(JSON.stringify({ value }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error?.stack ?? error) }));
    }
  }
  process.exit(0);
})();
