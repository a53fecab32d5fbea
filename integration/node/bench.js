// BullMQ's side of a benchmark workload. It mirrors bench/yoke.go.
const { setTimeout: sleep } = require('node:timers/promises');
const { FlowProducer, Queue, QueueEvents, Worker } = require('bullmq');
const Redis = require('ioredis');
const { awaitOrder, measure } = require('./measure');

const w = JSON.parse(process.argv[2]);
const [host, port] = w.addr.split(':');
const connection = { host, port: Number(port) };
const redis = new Redis(connection);
const HOUR = 3600_000;

const defaults = {
  'keep all': {},
  'retention by count': { removeOnComplete: { count: 1000 } },
  'retention by age': { removeOnComplete: { age: 0.1 } },
  retries: { removeOnComplete: true, attempts: 2 },
}[w.feature] ?? { removeOnComplete: true };
const streams = { events: { maxLen: w.kind === 'events' ? 2 * w.jobs : 10000 } };
const queue = new Queue('bench', { connection, defaultJobOptions: defaults, streams });
const flows = new FlowProducer({ connection });

const note = w.nested ? '' : 'lorem ips '.repeat((w.bytes - 100) / 10);
const line = (_, k) => ({
  sku: `SKU-${10000 + k}`, title: 'Stainless hinge, 80 mm', quantity: 1 + (k % 9),
  price: { amount: 12.25 + (k % 50), currency: 'EUR' }, tags: ['hardware', 'in-stock'],
});
const lines = w.nested ? Array.from({ length: (w.bytes - 100) / 145 }, line) : undefined;
const payload = (id) => ({ id, tenant: 'acme-corp', email: 'billing@example.com', amount: 1234.5, paid: true, note, lines });

function options(i) {
  const id = String(i % 2000);
  switch (w.feature) {
    case 'custom ids': return { jobId: `job-${i}` };
    case 'duplicates': return { jobId: `job-${id}` };
    case 'priorities': return { priority: 1 + (i % 10) };
    case 'delays': return { delay: HOUR + (i % 1000) * 1000 };
    case 'due at once': return { delay: HOUR };
    case 'deduplication': return { deduplication: { id: w.kind === 'process' ? String(i) : id } };
    case 'deduplication with ttl': return { deduplication: { id, ttl: HOUR } };
    case 'deduplication with extend': return { deduplication: { id, ttl: HOUR, extend: true } };
    case 'deduplication with replace': return { deduplication: { id, replace: true }, delay: HOUR };
    case 'deduplication with reschedule': return { deduplication: { id, reschedule: true }, delay: HOUR };
    case 'deduplication with keepLastIfActive': return { deduplication: { id, keepLastIfActive: true } };
    default: return undefined;
  }
}

const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const schedule = (i) => queue.upsertJobScheduler(`s${i}`, { every: HOUR }, { name: 'job', data: payload(i) });
const node = (i, children) => ({ name: 'job', queueName: 'bench', data: payload(i), opts: defaults, children });
const chain = (i, depth) => node(i, depth > 1 ? [chain(i, depth - 1)] : undefined);

async function fill() {
  for (let i = 0; i < w.jobs; ) {
    if (w.feature === 'schedulers') {
      await schedule(i++);
    } else if (w.feature === 'wide flows') {
      await flows.add(node(i, times(499, () => node(i))));
      i += 500;
    } else if (w.feature === 'deep flows') {
      await flows.add(chain(i, 20));
      i += 20;
    } else {
      const count = Math.min(1000, w.jobs - i, 1 + Math.floor(2_000_000 / w.bytes));
      await queue.addBulk(times(count, (k) => ({ name: 'job', data: payload(i + k), opts: options(i + k) })));
      i += count;
    }
  }
}

const inParallel = (action) => async () => {
  let next = 0;
  await Promise.all(times(w.concurrency, async () => {
    while (next < w.jobs) await action(++next);
  }));
};

async function handle(job) {
  if (w.feature === 'progress and logs') {
    await job.updateProgress(50);
    await job.log('half way');
  } else if (w.feature === 'retries' && job.attemptsMade === 0) {
    throw new Error('first attempt');
  } else if (w.handlerMs) {
    await sleep((w.handlerMs * (4 + 6 * Math.random())) / 7);
  }
}

function start(handler) {
  const limiter = w.feature === 'rate limit' ? { max: 1_000_000, duration: 1000 } : undefined;
  return new Worker('bench', handler, { connection, concurrency: w.concurrency || 100, limiter });
}

const count = (emitter, events, n) => new Promise((resolve) => {
  for (const event of events) emitter.on(event, () => --n === 0 && resolve());
});

async function latencies(delay) {
  let began;
  await start(async () => began(performance.now())).waitUntilReady();
  return async () => {
    const values = [];
    for (let i = 0; i < w.jobs; i++) {
      await sleep(5);
      const beginning = new Promise((resolve) => (began = resolve));
      const before = performance.now();
      await queue.add('job', payload(0), { delay });
      values.push((await beginning) - before - delay);
    }
    return { medianMs: values.sort((a, b) => a - b)[values.length >> 1] };
  };
}

const micros = () => Number(process.hrtime.bigint() / 1000n);

async function addSteadily() {
  const adds = [];
  for (let i = 0, next = performance.now(); i < w.jobs / w.processes; i++) {
    next -= (Math.log(1 - Math.random()) * 1000 * w.processes) / w.rate;
    if (next > performance.now()) await sleep(next - performance.now());
    adds.push(queue.add('job', payload(micros())));
  }
  await Promise.all(adds);
}

async function awaitFleet() {
  if (!w.fills) return awaitOrder();
  while ((await redis.exists('bull:bench:wait', 'bull:bench:active')) || (await redis.get('bull:bench:id')) < w.jobs) await sleep(20);
}

async function failAll() {
  await fill();
  const worker = start(() => Promise.reject(new Error('first attempt')));
  await count(worker, ['failed'], w.jobs);
  await worker.close();
}

const after = (preparation, run) => async () => {
  await preparation();
  return async () => void (await run());
};

// Each prepares, and returns what is timed.
const kinds = {
  add: () => inParallel((i) => queue.add('job', payload(i), options(i))),
  through: () => async () => {
    await Promise.all([count(start(handle), ['completed'], w.jobs), kinds.add()()]);
  },
  bulk: () => fill,
  flows: () => fill,
  schedulers: () => inParallel(schedule),
  pickup: () => latencies(0),
  lateness: () => latencies(30),
  async process() {
    if (w.fills) await fill();
    if (w.feature === 'due at once') await redis.zunionstore('bull:bench:delayed', 1, 'bull:bench:delayed', 'WEIGHTS', 0);
    return async () => {
      const worker = start(handle);
      if (w.processes === 1) return count(worker, ['completed'], w.jobs);
      await awaitFleet();
    };
  },
  async steady() {
    const waitsMs = [];
    await start((job) => (waitsMs.push((micros() - job.data.id) / 1000), handle(job))).waitUntilReady();
    return async () => {
      await addSteadily();
      await awaitFleet();
      return { waitsMs };
    };
  },
  async await() {
    const events = new QueueEvents('bench', { connection });
    events.setMaxListeners(0);
    queue.setMaxListeners(0);
    await Promise.all([events.waitUntilReady(), start(handle).waitUntilReady()]);
    // BullMQ cannot wait safely for a job that is removed as it completes.
    return inParallel(async (i) => (await queue.add('job', payload(i), { removeOnComplete: 1000 })).waitUntilFinished(events));
  },
  async events() {
    await fill();
    return async () => {
      await count(new QueueEvents('bench', { connection, lastEventId: '0-0' }), ['added', 'waiting'], 2 * w.jobs);
      return { operations: 2 * w.jobs };
    };
  },
  list: after(fill, async () => {
    for (let i = 0; i < w.jobs; i += 500) await queue.getWaiting(i, i + 499);
  }),
  async state() {
    await fill();
    return async () => {
      for (let i = 0; i < 100; i++) await queue.getJobState(String(1 + (i * w.jobs) / 100));
      return { operations: 100 };
    };
  },
  'retry all': after(failAll, () => queue.retryJobs()),
  clean: after(failAll, () => queue.clean(0, 0, 'failed')),
  drain: after(fill, () => queue.drain()),
  obliterate: after(fill, () => queue.obliterate()),
};

measure(w, async () => {
  await Promise.all([queue.waitUntilReady(), flows.waitUntilReady()]);
  return kinds[w.kind]();
});
