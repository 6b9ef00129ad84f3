/** A report as one page that needs no network and no script. */
import { duration, jobsEnded, percent, rate, shortRanges } from '../system/figures.js';
import type { FailureGroup } from './failures.js';
import { progressChart, runTimeChart, stackedBar } from './report-charts.js';
import { grouped, Markup, markup } from './report-markup.js';
import { STYLE } from './report-style.js';
import type { Report } from './report.js';

const RANGES_SHOWN = 70;

const utc = (iso: string): string => `${iso.slice(0, 16).replace('T', ' ')} UTC`;
const jobs = (count: number): string => `${grouped(count)} ${count === 1 ? 'job' : 'jobs'}`;

export function renderReport(report: Report): string {
  const { name, state, counts, scheduler, command, createdAt, endedAt, failures } = report;
  const words = command.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word)));
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${name}: bulkflow report</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<header>
<h1>${name} <span class="state ${state}">${state}</span></h1>
<p>${jobs(counts.total)} on ${scheduler}, submitted ${utc(createdAt)}${endedAt && `, ended ${utc(endedAt)}`}<br>
<code>${words.join(' ')}</code></p>
</header>
<main>
${summary(report)}
<section class="whole"><h2>Progress</h2>
${
  jobsEnded(counts) > 0
    ? markup`<p>Jobs that have ended, by time since submission.</p>${progressChart(report)}`
    : markup`<p>No job has ended yet.</p>`
}</section>
<section><h2>Outcome by site</h2>${sitesTable(report)}</section>
<section class="whole"><h2>Run time</h2>${runTimeSection(report)}</section>
<section><h2>Failures</h2>
<p>${failures.length > 0 ? 'Jobs that failed for good, by how their last attempt ended.' : 'No job has failed for good.'}</p>
${failures.map((group) => failureCard(name, group))}</section>
</main>
<footer>Written by bulkflow at ${utc(report.reportedAt)}.</footer>
</body>
</html>
`.source;
}

function legend(parts: Readonly<Record<string, number>>): Markup {
  const present = Object.entries(parts).filter(([, count]) => count > 0);
  const items = present.map(([kind, count]) => markup`<li class="${kind}">${grouped(count)} ${kind}</li>`);
  return markup`<ul class="legend">${items}</ul>`;
}

function summary({ counts, elapsedMs, jobsPerSecond, secondsLeft, runTimes, notes }: Report): Markup {
  const { total, succeeded, failed, killed, running, queued, waiting } = counts;
  const parts = { succeeded, failed, killed, running, queued, waiting };
  const facts = {
    Succeeded: percent(succeeded, total),
    Elapsed: duration(elapsedMs),
    Rate: jobsPerSecond !== null && rate(jobsPerSecond),
    'Time left': secondsLeft !== null && duration(secondsLeft * 1000),
    'Total run time': runTimes && duration(runTimes.totalMs),
  };
  const tiles = Object.entries(facts).map(
    ([label, value]) => value && markup`<div><dt>${label}</dt><dd>${value}</dd></div>`,
  );
  return markup`<dl class="tiles">${tiles}</dl>${stackedBar(parts, total)}${legend(parts)}
${notes.map((note) => markup`<p class="note">${note}</p>`)}`;
}

function sitesTable({ sites }: Report): Markup {
  const used = sites
    .map((site) => ({ ...site, attempts: site.succeeded + site.failed }))
    .filter(({ attempts }) => attempts > 0)
    .toSorted((a, b) => b.attempts - a.attempts);
  if (!used[0]) return markup`<p>No attempt has ended yet.</p>`;
  const most = used[0].attempts;
  const rows = used.map(
    ({ site, succeeded, failed, attempts, pausedUntil }) => markup`<tr>
<td>${site}${pausedUntil && markup`<br><small>paused until ${utc(pausedUntil)}</small>`}</td>
<td class="share">${stackedBar({ succeeded, failed }, most)}</td>
<td>${grouped(succeeded)}</td><td>${grouped(failed)}</td><td>${percent(failed, attempts)}</td></tr>`,
  );
  return markup`<p>Attempts that have ended. A job that was retried counts once for each.</p>
<table><thead><tr><th>Site</th><th class="share"></th><th>Succeeded</th><th>Failed</th><th>Failure rate</th></tr></thead>
<tbody>${rows}</tbody></table>`;
}

function runTimeSection({ runTimes }: Report): Markup {
  if (!runTimes) return markup`<p>No attempt has run to its end yet.</p>`;
  const { medianMs, p95Ms, bins } = runTimes;
  const sum = (outcome: 'succeeded' | 'failed'): number =>
    bins.reduce((count, bin) => count + bin[outcome], 0);
  return markup`<p>Attempts by how long they ran. The median is ${duration(medianMs)}, and the 95th percentile ${duration(p95Ms)}.</p>
${runTimeChart(bins)}${legend({ succeeded: sum('succeeded'), failed: sum('failed') })}`;
}

function failureCard(name: string, group: FailureGroup): Markup {
  const sites = Object.entries(group.sites).toSorted(([, a], [, b]) => b - a);
  // A command that was cut short would repair only some of the jobs.
  const repair =
    shortRanges(group.jobs) === group.jobs || !group.repair.includes(group.jobs)
      ? markup`<code>${group.repair}</code>`
      : markup`Its long command is given by <code>bulkflow errors ${name}</code>`;
  return markup`<article><h3>${jobs(group.count)}: ${group.cause}</h3><p>${group.detail}</p><dl>
<dt>Jobs</dt><dd>${shortRanges(group.jobs, RANGES_SHOWN).replaceAll(',', ', ')}</dd>
<dt>Sites</dt><dd>${sites.map(([site, count]) => `${site} (${grouped(count)})`).join(', ')}</dd>
${group.logTail && markup`<dt>Log</dt><dd><pre>${group.logTail}</pre></dd>`}
<dt>Repair</dt><dd>${repair}</dd></dl></article>`;
}
