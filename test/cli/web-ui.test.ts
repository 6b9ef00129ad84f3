import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith, program } from '../support/real-parts.js';
import { untilTouched, User } from '../support/user.js';

describeWith('the Web UI', program('chromium'), (executablePath) => {
  const user = new User();

  test('shows summaries and live details at the printed link, and finds jobs by search attribute', async () => {
    const command = ['sh', '-c', `case {job}.{attempt} in 1.1) exit 1;; 3.1) ${untilTouched('go')};; esac`];
    const { url } = await user.json(
      'submit',
      user.spec({ name: 'ttbar', command, jobs: 4, bulkSize: 4, firstRun: 55 }),
    );
    await expect.poll(() => user.counts('ttbar')).toMatchObject({ succeeded: 3 });

    const browser = await chromium.launch({ executablePath, args: ['--disable-background-networking'] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const { origin } = new URL(url);
    await page.route(
      (address) => address.origin !== origin,
      (route) => route.abort(),
    );

    async function expectMetadata(address, text) {
      const textOfFrames = async () => {
        await page.goto(address);
        await page.getByText('User Metadata').first().click();
        await page.waitForTimeout(1500);
        return (await Promise.all(page.frames().map((frame) => frame.innerText('body')))).join('\n');
      };
      await expect.poll(textOfFrames).toMatch(text);
    }
    await expectMetadata(url, /4 jobs on local[^]*Bulk size 4/);
    await expectMetadata(`${url}%2Fbulk-0`, /Bulk 0: jobs 0 to 3[^]*3 of 4 done, 1 resubmitted/);

    const query = encodeURIComponent('BulkflowRequest="ttbar" AND BulkflowBulk=0 AND BulkflowJob=3');
    await page.goto(`${origin}/namespaces/default/workflows?query=${query}`);
    await expect
      .poll(async () => (await page.innerText('body')).match(/ttbar\/[\w-]+/g))
      .toEqual(['ttbar/job-3']);
  });
});
