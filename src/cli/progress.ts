import type { Bulkflow, JobCounts, Status } from '../client.js';
import { EXIT, tell } from './terminal.js';

/** For a log file, where every update is a line. */
const LOG_INTERVAL_MS = 30_000;

export function describeCounts({ total, succeeded, ...others }: JobCounts): string {
  const present = Object.entries(others).filter(([, count]) => count > 0);
  return [`${succeeded} of ${total} succeeded`, ...present.map(([state, count]) => `${count} ${state}`)].join(
    ', ',
  );
}

/** Shows a progress bar until the request ends. Ctrl-C ends only the view. */
export async function follow(bulkflow: Bulkflow, name: string): Promise<Status> {
  const { SingleBar, Presets } = await import('cli-progress');
  const bar = new SingleBar(
    {
      format: '{bar} {percentage}%  {summary}',
      barsize: 24,
      noTTYOutput: true,
      notTTYSchedule: LOG_INTERVAL_MS,
      linewrap: true,
    },
    Presets.shades_classic,
  );
  process.once('SIGINT', () => {
    bar.stop();
    tell(`${name} goes on. Follow it again with: bulkflow wait ${name}`);
    process.exit(EXIT.interrupted);
  });

  const told = new Set<string>();
  // A note is not repeated just because its count has changed.
  const gist = (note: string): string => note.replace(/\b\d+\b/g, '');
  function onProgress({ counts, notes }: Status): void {
    const done = counts.succeeded + counts.failed + counts.killed;
    const summary = describeCounts(counts);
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
