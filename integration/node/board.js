// Serves real Bull Board for one queue, opens it in headless Chromium, and offers the page to a test.
const { once } = require('node:events');
const { createBullBoard } = require('@bull-board/api');
const { BullMQAdapter } = require('@bull-board/api/bullMQAdapter');
const { ExpressAdapter } = require('@bull-board/express');
const express = require('express');

module.exports = async (queue, executablePath) => {
  const serverAdapter = new ExpressAdapter();
  createBullBoard({ queues: [new BullMQAdapter(queue)], serverAdapter });
  const server = express().use(serverAdapter.getRouter()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  // The board asks for web fonts, and the test must reach nothing but loopback.
  return { url, ...(await require('./browser.js')(executablePath, [url])) };
};
