import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import getPort from 'get-port';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { builtFile } from '../../src/system/files.js';
import { quote } from '../../src/system/shell.js';
import { describeWith, program } from '../support/real-parts.js';
import { sh, untilTouched, User } from '../support/user.js';

const [port, sdkPort] = [await getPort(), await getPort()];
const user = new User({
  BULKFLOW_METRICS_ADDRESS: String(port),
  BULKFLOW_TEMPORAL_METRICS_ADDRESS: `127.0.0.1:${sdkPort}`,
});
const scrape = async (from: number) => (await fetch(`http://127.0.0.1:${from}/metrics`)).text();
const ESCAPE = '\x1b';

test('status and metrics show a running request by state and site', async () => {
  const fail = String.raw`printf '<b>bad</b>\033[2J\n' >&2; exit 3`;
  const command = sh(`case {job} in 1) ${fail};; 3) ${untilTouched('go')};; esac`);
  await user.ok('submit', user.spec({ name: 'seen', command, jobs: 4, bulkSize: 4, maxAttempts: 2 }));
  await expect.poll(() => user.counts('seen')).toMatchObject({ succeeded: 2, failed: 1, running: 1 });

  const status = await user.json('status', 'seen');
  expect(status.sites).toEqual([
    { site: 'local', queued: 0, running: 1, succeeded: 2, failed: 2, pausedUntil: null },
  ]);
  expect(status.jobsPerSecond).toBeGreaterThan(0);
  expect(status.secondsLeft).toBe(Math.ceil(1 / status.jobsPerSecond));
  expect(await user.ok('status', 'seen')).toMatch(
    /75\.0% {2}3 of 4 ended, .* jobs\/.* left[^]*local +0 +1 +2 +2 \(50\.0%\)[^]*last seen \d+s ago/,
  );

  const metrics = await scrape(port);
  expect(metrics).toContain('bulkflow_jobs{request="seen",state="running"} 1\n');
  expect(metrics).toContain('bulkflow_attempts_total{request="seen",site="local",outcome="failed"} 2\n');
  expect(metrics).toMatch(/last_seen_timestamp_seconds\{.*\} \d{10}[^]*outbox_backlog\{[^]*process_cpu/);
  expect(await scrape(sdkPort)).toContain('temporal_');
});

describeWith('in a terminal', program('script'), (script) => {
  test('watch redraws, heeds NO_COLOR, and gives the screen back on Ctrl-C', async () => {
    const line = ['exec', ...[process.execPath, builtFile('cli/main.js'), 'watch', 'seen'].map(quote)].join(
      ' ',
    );
    const env = { ...user.env, TERM: 'xterm', NO_COLOR: '1' };
    const view = execa(script, ['-qec', line, '/dev/null'], { env, extendEnv: false, reject: false });
    let shown = '';
    view.stdout.on('data', (data) => (shown += data));
    await expect.poll(() => shown.split('3 of 4 ended').length).toBeGreaterThan(2);
    view.stdin.write('\x03');
    const { exitCode, stdout } = await view;
    expect(exitCode).toBe(130);
    expect(stdout).toContain(`${ESCAPE}[?1049lseen goes on`);
    expect(stdout).not.toMatch(/\[\d+m/);
  });
});

test('watch prints plain snapshots into a pipe until the end, and report sums up', async () => {
  const view = user.run('watch', 'seen');
  await new Promise((resolve) => view.stdout.once('data', resolve));
  user.touch('go');
  const { exitCode, stdout } = await view;
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/seen: running[^]*seen: failed[^]*4 of 4 ended[^]*local +0 +0 +3 +2/);
  expect(stdout).not.toContain(ESCAPE);

  expect(await user.ok('report', 'seen')).toMatch(/Run time +median[^]*1 +exit-code/);
  const { progress, runTimes } = await user.json('report', 'seen');
  expect([progress[0].done, progress.at(-1).done]).toEqual([0, 4]);
  expect(runTimes.bins.reduce((sum, bin) => sum + bin.succeeded + bin.failed, 0)).toBe(5);
  expect(await user.run('report', 'seen', '--html', 'no/such.html')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/cannot be written to .*no\/such\.html/),
  });
});

describeWith('the report page', program('chromium'), (executablePath) => {
  test('shows logs as text, fetches nothing, and fits a phone', async () => {
    const file = await user.ok('report', 'seen', '--html');
    expect(file).toBe(join(user.folder, 'seen.html'));
    expect(readFileSync(file, 'utf8')).not.toMatch(/<script|src=|href=|NaN/);
    const browser = await chromium.launch({ executablePath, args: ['--disable-background-networking'] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 360, height: 700 } });
    await page.goto(pathToFileURL(file).href);
    expect(await page.innerText('pre')).toBe('<b>bad</b> [2J');
    expect(await page.getByRole('img').count()).toBeGreaterThanOrEqual(2);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  });
});
