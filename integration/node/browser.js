// Opens a page in headless Chromium that can reach only the given origins.
const { chromium } = require('playwright-core');

module.exports = async (executablePath, origins) => {
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic', '--disable-background-networking'] });
  const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, locale: 'en-US' });
  await page.route((target) => !origins.includes(target.origin), (route) => route.abort());
  return { page, browser };
};
