package integration

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/yokeui"
)

// visit is a browser on two dashboards of one Redis, and on another site.
type visit struct {
	*world
	changes Log
}

func newVisit(t *testing.T, version string) *visit {
	browser := Need(t, "chromium", "apt-get install chromium")
	v := &visit{world: newWorld(t, version)}
	cfg := yokeui.Config{Authorize: func(*http.Request) (string, error) { return "operator", nil }, Logger: v.changes.Logger()}
	mux := http.NewServeMux()
	mux.Handle("/look", Must(yokeui.New(v.rdb, cfg)))
	cfg.AllowChanges = true
	mux.Handle("/ops/queues/", http.StripPrefix("/ops/queues", Must(yokeui.New(v.rdb, cfg))))
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Send</button></form>`, html.EscapeString(r.FormValue("to")))
	}))
	t.Cleanup(other.Close)

	t.Cleanup(func() { v.run(`await state.browser?.close()`) })
	eval[any](v.node, `Object.assign(state, arg, await require('./browser.js')(arg.browser, [arg.site, arg.other]));
		// A violation of the content security policy shows on the console.
		state.errors = [];
		state.page.on('pageerror', (error) => state.errors.push(error.message));
		state.page.on('console', (message) => /Security Policy/.test(message.text()) && state.errors.push(message.text()));`,
		map[string]string{"browser": browser, "site": site.URL, "other": other.URL})
	return v
}

// browse runs a snippet that has the page, and helpers for it.
func (v *visit) browse(code string, arg any) {
	v.Helper()
	eval[any](v.node, `const { page, site } = state;
		const assert = require('node:assert/strict');
		const home = site + '/ops/queues/';
		const sees = (text) => page.getByText(text).first().waitFor();
		const follow = (name) => page.getByRole('link', { name, exact: true }).first().click();
		const row = (text) => page.getByRole('row').filter({ hasText: text });
		try {`+code+`
			assert.deepEqual(state.errors, []);
		} catch (error) {
			throw new Error(error.message + '\n' + (await page.locator('body').ariaSnapshot()).slice(0, 4000));
		}`, arg)
}

func TestDashboardAnswersTheOnCallQuestions(t *testing.T) {
	t.Parallel()
	for _, version := range []string{v5, v6} {
		t.Run(version, func(t *testing.T) {
			v := newVisit(t, version)
			v.run(`const jobs = queue('jobs');
				await queue('jobs', { prefix: 'bull' }).add('stranded', {});
				await jobs.addBulk(Array.from({ length: 3000 }, (_, i) => ({ name: 'post', data: { invoice: 4000 + i } })));
				await jobs.add('export', {});
				worker('jobs', async ({ name, data, attemptsMade }) => {
					if (name === 'export') await new Promise(() => {});
					if (attemptsMade > 0) return 'posted';
					throw new Error(data.invoice % 30 ? 'customer ' + data.invoice + ' has no tax id' : 'Timeout after ' + data.invoice + 'ms');
				}, { name: 'ledger-node', concurrency: 50 });`)
			v.awaitCounts(yoke.Counts{Failed: 3000, Active: 1})

			v.browse(`await page.goto(home);
				assert.match(await page.locator('.finding').first().innerText(), /stranded[^]*yoke rescue --from bull:jobs --to bull:prod:jobs/);

				// Why did 3,000 jobs fail?
				await row('bull:prod:jobs').getByRole('link', { name: '3,000' }).click();
				await page.waitForURL(/failures/);
				if (await page.getByText('Count them all').count()) await follow('Count them all');
				await sees('3,000 failed jobs.');
				assert.match(await row('customer # has no tax id').innerText(), /2,900/);

				// Retry only the timeouts.
				await row('Timeout after #').getByRole('link', { name: 'Retry…' }).click();
				await page.getByRole('button', { name: 'Retry 100 jobs' }).click();
				await sees('Retried 100 jobs.');
				assert.ok(page.url().startsWith(home));

				// Where is invoice 4711? This one by keyboard.
				await follow('Jobs');
				await page.waitForURL(/view=jobs/);
				await page.keyboard.press('/');
				await page.keyboard.type('invoice=4711');
				await page.keyboard.press('Enter');
				await page.waitForURL(/4711/);
				await sees(/Searched [\d,]+ jobs\./);
				assert.match(await page.locator('#rows').innerText(), /^712\s+post\s+failed[^]*customer 4711 has no tax id\s+1 of 1\s+[^\n]*$/);
				await follow('712');
				await sees('Timeline');

				// What is running, and for how long? The time goes on with no reload.
				await follow('Workers');
				const running = await row('export').innerText();
				assert.match(running, /ledger-node[^]*\d+m?s/);
				await page.waitForFunction((before) => document.querySelector('tbody tr').innerText !== before, running);

				await page.setViewportSize({ width: 360, height: 700 });
				for (const view of ['', 'jobs', 'failures', 'workers', 'job&id=712']) {
					await page.goto(home + '?queue=bull:prod:jobs&view=' + view);
					assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
				}`, nil)
			v.awaitCounts(yoke.Counts{Failed: 2900, Completed: 100, Active: 1})
			Contains(t, v.changes.String(), "user=operator queue=bull:prod:jobs action=retry done=100")
		})
	}
}

func TestDashboardIsSafeInABrowser(t *testing.T) {
	t.Parallel()
	v := newVisit(t, v6)
	const markup = `"'></textarea></pre></title><img class=injected src=x><script>document.title='injected'</script>`
	name := "<img class=injected>"
	eval[any](v.node, `const { markup, name } = arg, jobs = queue(name);
		await flows().add({ name: markup, queueName: name, opts: { jobId: 'p' + markup }, children: [
			{ name: markup, queueName: name, data: { [markup]: markup, tenant: markup }, opts: { jobId: markup, note: markup } }] });
		await jobs.upsertJobScheduler(markup, { pattern: '0 0 1 1 *' }, { name: markup, data: markup });
		const w = worker(name, async (job) => {
			await job.log(markup);
			await job.updateProgress({ markup });
			if (job.id === markup) throw new Error(markup);
			return markup;
		}, { name: '<img/class=injected>' });
		await once(w, 'failed');
		await Promise.all([once(w, 'completed'), jobs.add(markup, {}, { jobId: 'done', deduplication: { id: markup } })]);
		await w.close();
		await jobs.add(markup, { tenant: markup }, { jobId: 'running' });
		await queue('jobs').add('large', { id: 1, text: 'x'.repeat(30 << 20) });`, map[string]string{"markup": markup, "name": name})
	contract := Must(Must(yoke.NewContract[any]("bull:prod", name)).WithGroups(yoke.Groups{By: "tenant"}))
	q := Must(yoke.NewQueue(v.rdb, contract))
	running := Must(q.Claim(ctx, yoke.WorkerConfig{Name: "<img/class=injected>"})).Job
	Must(yoke.Step(ctx, running, markup[:60], func(context.Context) (string, error) { return markup, nil }))

	v.browse(`const { markup, name } = arg, text = encodeURIComponent(markup), of = '?queue=' + encodeURIComponent('bull:prod:' + name) + '&view=';
		const views = ['jobs', 'failures', 'workers', 'groups', 'schedulers', 'job&id=' + text, 'job&id=p' + text, 'job&id=done', 'job&id=running',
			'job&id=none' + text, 'change&action=retry&job=' + text, 'change&action=pause&key=' + text, 'change&action=remove&name=' + text,
			'jobs&' + ['name', 'reason', 'pattern', 'group', 'id', 'where', 'state', 'age'].map((field) => field + '=' + text).join('&')];
		for (const query of ['', of, ...views.map((view) => of + view)]) {
			await page.goto(home + query);
			await page.getByText('<img class=injected').first().waitFor({ state: 'attached' });
			if (query !== '' && query !== of) await page.getByText('</textarea></pre>').first().waitFor({ state: 'attached' });
			assert.equal(await page.locator('.injected, body script').count(), 0, query);
			assert.notEqual(await page.title(), 'injected');
		}

		await page.goto(home + '?queue=bull:prod:jobs&view=job&id=1');
		await sees('This is the start of 31.5 MB');
		assert.ok((await page.content()).length < 100_000);

		// The form of another site is refused, and so is any on a dashboard that is read-only.
		const retry = of + 'change&action=retry&job=' + text;
		await page.goto(state.other + '?to=' + encodeURIComponent(home + retry));
		await page.getByRole('button').click();
		await sees('it came from another site');
		await page.goto(site + '/look' + of + 'job&id=' + text);
		await sees('read-only');
		await follow('Failures');
		await sees('1 failed job');
		assert.equal(await page.locator('[href*="view=change"]').count(), 0);
		assert.equal(await page.evaluate(async (url) => (await fetch(url, { method: 'POST' })).status, retry), 403);`,
		map[string]string{"markup": markup, "name": name})
	Equal(t, "the state of the failed job", Must(q.State(ctx, markup)), yoke.StateFailed)
	Equal(t, "the log of changes", v.changes.String(), "")
}

func TestDashboardGoesOnWithASearchAndRidesOutAnOutage(t *testing.T) {
	t.Parallel()
	v := newVisit(t, v6)
	// Each call of the dashboard takes so long that one request gets through only a few steps.
	v.rdb.AddHook(Hook{Process: func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		if slices.Contains(cmd.Args(), any("search")) {
			time.Sleep(130 * time.Millisecond)
		}
		return next(ctx, cmd)
	}})
	v.browse(`await queue('jobs').addBulk(Array.from({ length: 1500 }, (_, i) => ({ name: 'post', data: { ends: i % 1499 } })));
		await page.goto(home + '?queue=bull:prod:jobs&view=jobs&where=ends%3D0');
		await page.getByRole('button', { name: 'Stop' }).waitFor();
		await sees('Searched 1,500 jobs.');
		assert.deepEqual(await page.locator('#rows .id').allInnerTexts(), ['1', '1500']);
		await follow('Summary');
		await sees('Longest wait');`, nil)
	v.server.Kill()
	v.browse(`await sees('Redis is not answering. These are the last figures');
		await page.reload();
		await sees('This page keeps trying');`, nil)
	v.server.Start()
	v.add(1)
	v.browse(`await sees('Longest wait');`, nil)
}
