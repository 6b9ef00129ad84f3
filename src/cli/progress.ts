import type { Bulkflow, JobCounts, Status } from '../client.js';
import { jobsEnded } from '../system/figures.js';
import { describePace } from './status-text.js';
import { EXIT, tell } from './terminal.js';

/** For a log file, where every update is a line. */
export const LOG_INTERVAL_MS = 30_000;

export function describeCounts({ total, succeeded, ...others }: JobCounts): string {
  const present = Object.entries(others).filter(([, count]) => count > 0);
  return [`${succeeded} of ${total} succeeded`, ...present.map(([state, count]) => `${count} ${state}`)].join(
    ', ',
  );
}

export function leaveOnInterrupt(name: string, command: 'wait' | 'watch', closeView: () => void): void {
  process.once('SIGINT', () => {
    closeView();
    tell(`${name} goes on. Follow it again with: bulkflow ${command} ${name}`);
    process.exit(EXIT.interrupted);
  });
}

/** Shows a progress bar until the request ends. Ctrl-C ends only the view. */
export async function follow(bulkflow: Bulkflow, name: string): Promise<Status> {
  const { SingleBar, Presets } = await import('cli-progress');
  const bar = new SingleBar(
    {
      format: '{bar} {percentage}%  {summary}',
      barsize: 20,
      noTTYOutput: true,
      notTTYSchedule: LOG_INTERVAL_MS,
      linewrap: true,
    },
    Presets.shades_classic,
  );
  leaveOnInterrupt(name, 'wait', () => bar.stop());

  const told = new Set<string>();
  // A note is not repeated just because its count has changed.
  const gist = (note: string): string => note.replace(/\b\d+\b/g, '');
  function onProgress(status: Status): void {
    const { counts, notes } = status;
    const done = jobsEnded(counts);
    // The pace comes first, since a narrow terminal cuts the end off.
    const summary = [...describePace(status), describeCounts(counts)].join(', ');
    for (const note of notes.filter((text) => !told.has(gist(text)))) {
      bar.stop();
      tell(note);
      told.add(gist(note));
    }
    bar.setTotal(counts.total);
    if (bar.isActive) bar.update(done, { summary });
    else bar.start(counts.total, done, { summary });
  }
  return bulkflow.wait(name, { onProgress }).finally(() => bar.stop());
}

/** What `wait` and `submit --wait` do. */
export async function followToEnd(bulkflow: Bulkflow, name: string): Promise<void> {
  const { state, counts } = await follow(bulkflow, name);
  tell(`${name} ${state === 'killed' ? 'was killed' : state}: ${describeCounts(counts)}.`);
  if (counts.failed > 0) tell(`See why with: bulkflow errors ${name}`);
  if (state !== 'succeeded') process.exitCode = EXIT.jobsFailed;
}
