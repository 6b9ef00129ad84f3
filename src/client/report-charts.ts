/** The report's charts. Shapes stretch with the page and labels are placed in percent, so text keeps its size. */
import { range } from '../model/collections.js';
import type { RunTimeBin } from '../model/histogram.js';
import { duration } from '../system/figures.js';
import { grouped, markup, type Markup } from './report-markup.js';
import type { Report } from './report.js';

interface Tick {
  readonly percent: number;
  readonly label: string;
}

const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

const TIME_STEPS_MS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
].map((seconds) => seconds * 1000);
const DAY_MS = 86_400_000;
const MAX_TICKS = 5;

function countStep(top: number): number {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(top / MAX_TICKS)));
  return power * ([1, 2, 5].find((factor) => top <= factor * power * MAX_TICKS) ?? 10);
}

function ticks(top: number, step: number, label: (value: number) => string): Tick[] {
  return range(Math.floor(top / step) + 1).map((tick) => ({
    percent: (100 * tick * step) / top,
    label: label(tick * step),
  }));
}

/** The shapes are drawn in a square of 100, from its top left corner. */
function chart(title: string, top: number, across: readonly Tick[], shapes: Markup | Markup[]): Markup {
  const levels = ticks(top, countStep(top), (count) => compact.format(count)).map(
    ({
      percent,
      label,
    }) => markup`<line class="grid" x2="100%" y1="${100 - percent}%" y2="${100 - percent}%"/>
<text x="-8" y="${100 - percent}%" dy=".32em" text-anchor="end">${label}</text>`,
  );
  const labels = across.map(
    ({ percent, label }) =>
      markup`<text x="${percent}%" y="100%" dy="1.5em" text-anchor="middle">${label}</text>`,
  );
  return markup`<div class="chart"><svg role="img" aria-label="${title}">${levels}${labels}
<svg viewBox="0 0 100 100" preserveAspectRatio="none">${shapes}</svg></svg></div>`;
}

export function progressChart({ progress, counts, createdAt, elapsedMs }: Report): Markup {
  const span = Math.max(elapsedMs, 1);
  const points = progress.map(
    ({ at, done }) =>
      markup`${(100 * (Date.parse(at) - Date.parse(createdAt))) / span},${100 - (100 * done) / counts.total} `,
  );
  const step = TIME_STEPS_MS.find((ms) => span <= ms * MAX_TICKS) ?? DAY_MS * countStep(span / DAY_MS);
  const shapes = markup`<polygon class="area" points="${points}100,100"/><polyline class="curve" points="${points}"/>`;
  return chart('Jobs ended, by time since submission', counts.total, ticks(span, step, duration), shapes);
}

export function runTimeChart(bins: readonly RunTimeBin[]): Markup {
  const tallest = Math.max(...bins.map(({ succeeded, failed }) => succeeded + failed));
  const top = Math.ceil(tallest / countStep(tallest)) * countStep(tallest);
  const width = 100 / bins.length;
  const bars = bins.map(({ fromMs, toMs, succeeded, failed }, bin) => {
    const [good, bad] = [(100 * succeeded) / top, (100 * failed) / top];
    const column = markup`x="${(bin + 0.06) * width}" width="${0.88 * width}"`;
    const span = `${duration(fromMs)} ${toMs === null ? 'or more' : `to ${duration(toMs)}`}`;
    return markup`<g><title>${span}: ${grouped(succeeded)} succeeded, ${grouped(failed)} failed</title>
<rect class="succeeded" ${column} y="${100 - good}" height="${good}"/>
<rect class="failed" ${column} y="${100 - good - bad}" height="${bad}"/></g>`;
  });
  const binMs = bins[0]?.toMs ?? 0;
  const every = [1, 2, 4].find((count) => bins.length <= count * MAX_TICKS) ?? 6;
  const across = ticks(
    bins.length,
    every,
    (bin) => duration(bin * binMs) + (bins[bin]?.toMs === null ? '+' : ''),
  );
  return chart('Attempts, by run time', top, across, bars);
}

/** One bar, in which `whole` is the full width. Each key names a colour. */
export function stackedBar(parts: Readonly<Record<string, number>>, whole: number): Markup {
  let left = 0;
  const pieces = Object.entries(parts).map(([kind, count]) => {
    const width = (100 * count) / Math.max(whole, 1);
    left += width;
    return markup`<rect class="${kind}" x="${left - width}%" width="${width}%" height="100%"/>`;
  });
  return markup`<svg class="bar" aria-hidden="true">${pieces}</svg>`;
}
