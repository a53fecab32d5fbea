package integration

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestBullBoardShowsAndRetriesGoJobs(t *testing.T) {
	browser := Need(t, "chromium", "apt-get install chromium")
	w := newWorld(t, v6)
	Must(w.q.Cancel(ctx, Must(w.q.Add(ctx, "unwanted", 1, yoke.Timeout(time.Minute))).ID))
	w.work(yoke.WorkerConfig{Name: "ledger-go"}, func(ctx context.Context, j *job) error {
		if j.AttemptsMade > 0 {
			return double(ctx, j)
		}
		return errors.Join(j.Log(ctx, "a line from Go"), j.UpdateProgress(ctx, 64), errors.New("the ledger is closed"))
	})
	id := Must(w.q.Add(ctx, "post-invoice", 4711)).ID
	Fails(t, Err(yoke.Await[int](ctx, w.q, id)), "closed")

	t.Cleanup(func() { w.run(`await state.browser?.close()`) })
	eval[any](w.node, `Object.assign(state, await require('./board.js')(queue('jobs'), arg));
		const { page, url } = state;
		const sees = (text) => page.getByText(text).first().waitFor();
		const click = (name) => page.getByRole('tab', { name }).or(page.getByRole('button', { name, exact: true })).first().click();
		try {
			await page.goto(url + '/queue/jobs?status=failed');
			for (const text of ['post-invoice', 'the ledger is closed', 'unwanted', 'job was cancelled', '64%']) await sees(text);
			await page.goto(url + '/queue/jobs/2');
			await click('Data');
			await sees('4711');
			await click('Logs');
			await sees('a line from Go');
			await page.goto(url + '/queue/jobs?status=failed');
			await page.getByRole('button', { name: /info/i }).first().click();
			await page.getByText(/^(connected )?workers/i).first().click();
			await sees('ledger-go');
			await page.goto(url + '/queue/jobs/2');
			// The buttons have icons, and their names only as tooltips.
			await sees('the ledger is closed');
			for (const button of await page.getByRole('main').getByRole('listitem').getByRole('button').all()) {
				await button.hover();
				if (await page.getByText('Retry', { exact: true }).waitFor({ timeout: 1500 }).then(() => true, () => false)) {
					await button.click();
					break;
				}
			}
			await click('Confirm');
		} catch (error) {
			throw new Error(error.message + '\n' + (await page.locator('body').ariaSnapshot()));
		}`, browser)
	Eventually(t, "the Go worker has run the retry", func() bool { return string(Must(w.q.Job(ctx, id)).Result) == "9422" })
}
