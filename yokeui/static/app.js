// Every page works without this script. It keeps figures fresh, lets a long search go on, and adds the small comforts.
'use strict';

const REFRESH_MS = 3000;
const SOON_MS = 400;
const PAGE_SIZE = 50;

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// This runs before the first paint, so that the other theme never flashes.
document.documentElement.dataset.theme = localStorage.getItem('yoke-theme') ?? '';

function offerTheme() {
  byId('theme').hidden = false;
  byId('theme').addEventListener('click', () => {
    const root = document.documentElement;
    const isDark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    root.dataset.theme = isDark ? 'light' : 'dark';
    localStorage.setItem('yoke-theme', root.dataset.theme);
  });
}

// Fetches one of our pages, or throws an error that says why there is none.
async function load(url) {
  const response = await fetch(url).catch(() => {
    throw new Error('The dashboard cannot be reached');
  });
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  if (!response.ok || !page.getElementById('main')) {
    throw new Error(page.querySelector('#error h1')?.textContent ?? 'The dashboard has refused the request');
  }
  return page;
}

function showOutage(text) {
  byId('outage').textContent = text;
  byId('outage').hidden = !text;
  document.body.classList.toggle('stale', Boolean(text));
}

// Replaces a part of the page, and keeps what the user has opened, scrolled and focused in it.
function replaceKeepingPlace(old, fresh) {
  const focusable = 'a, summary, pre';
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const identity = (element) => element.getAttribute('href') ?? element.parentElement.id + element.tagName;
  const focusedIdentity = focused && identity(focused);
  const scrolls = [...old.querySelectorAll('pre, .table')].map((element) => [element.scrollLeft, element.scrollTop]);
  for (const details of fresh.querySelectorAll('details')) {
    details.open = byId(details.id)?.open ?? details.open;
  }
  old.replaceWith(fresh);
  fresh.querySelectorAll('pre, .table').forEach((element, i) => element.scrollTo(...(scrolls[i] ?? [0, 0])));
  [...fresh.querySelectorAll(focusable)].find((element) => identity(element) === focusedIdentity)?.focus({ preventScroll: true });
}

async function keepLive() {
  for (let region; (region = document.querySelector('[data-live]')); ) {
    await sleep(region.hasAttribute('data-soon') ? SOON_MS : REFRESH_MS);
    // Someone may be about to copy what they have selected.
    if (document.hidden || !getSelection().isCollapsed) {
      continue;
    }
    try {
      replaceKeepingPlace(region, (await load(location.href)).getElementById(region.id));
      showOutage('');
      narrowQueues();
    } catch (error) {
      showOutage(`${error.message}. These are the last figures that came, and the page keeps trying.`);
    }
  }
}

async function awaitRedis() {
  for (;;) {
    await sleep(REFRESH_MS);
    if (await load(location.href).catch(() => null)) {
      return location.reload();
    }
  }
}

// A request searches only for a moment. This asks for the next step until the page is full, or the user stops it.
async function continueSearch() {
  let isStopped = false;
  for (let next; (next = document.querySelector('[data-continue]')) && !isStopped && byId('rows').children.length < PAGE_SIZE; ) {
    const stop = Object.assign(document.createElement('button'), { textContent: 'Stop', onclick: () => (isStopped = true) });
    next.after(stop);
    next.hidden = true;
    try {
      const page = await load(next.href);
      const hadFocus = document.activeElement === stop;
      byId('rows').append(...page.getElementById('rows').children);
      byId('status').replaceChildren(...page.getElementById('status').childNodes);
      if (hadFocus) {
        queueMicrotask(() => byId('status').querySelector('button, a:not([hidden])')?.focus());
      }
    } catch (error) {
      showOutage(`${error.message}. The search has stopped.`);
      stop.remove();
      next.hidden = false;
      return;
    }
    const hasRows = byId('rows').children.length > 0;
    byId('results').hidden = !hasRows;
    byId('nothing').hidden = hasRows || Boolean(document.querySelector('[data-continue]'));
  }
}

function narrowQueues() {
  const text = byId('narrow')?.value.trim().toLowerCase() ?? '';
  for (const row of document.querySelectorAll('#queues tbody tr')) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(text);
  }
}

function focusSearchOnSlash(event) {
  const search = document.querySelector('[data-search]');
  if (event.key === '/' && search && !event.target.matches('input, select')) {
    event.preventDefault();
    search.focus();
  }
}

// Shows that a page which has to count or change many jobs is on its way.
function showBusy(event) {
  if (event.type === 'submit' || event.target.closest('a.button, [data-slow]')) {
    document.body.classList.add('busy');
  }
}

addEventListener('DOMContentLoaded', () => {
  offerTheme();
  addEventListener('keydown', focusSearchOnSlash);
  addEventListener('submit', showBusy);
  addEventListener('click', (event) => event.ctrlKey || event.metaKey || showBusy(event));
  addEventListener('pageshow', () => document.body.classList.remove('busy'));
  if (byId('narrow')) {
    byId('narrow').hidden = false;
    byId('narrow').addEventListener('input', narrowQueues);
  }
  // A reload should not announce the last change again.
  const query = location.search.replace(/&(did|done|changed|refused|cut)=\w*/g, '');
  if (query !== location.search) {
    history.replaceState(null, '', query);
  }
  keepLive();
  continueSearch();
  if (document.querySelector('[data-outage]')) {
    awaitRedis();
  }
});
