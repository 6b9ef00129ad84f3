/** Groups a request's failed jobs by what went wrong. */
import { RequestLayout } from '../model/layout.js';
import { formatRanges } from '../model/ranges.js';
import type { Resources } from '../model/spec.js';
import type { Cause } from '../model/states.js';
import type { Ledger } from '../store/ledger.js';
import type { Request } from '../store/requests.js';
import { readEnd } from '../system/job-files.js';
import { printable, printableLines } from '../system/text.js';
import type { Attempt } from './jobs.js';
import { selectJobs } from './selection.js';

export interface FailureGroup {
  readonly cause: Cause | null;
  readonly exitCode: number | null;
  readonly count: number;
  /** Such as `3,7-12`. */
  readonly jobs: string;
  /** How many of them last failed at each site. */
  readonly sites: Readonly<Record<string, number>>;
  /** This and the log are those of the group's first job. */
  readonly detail: string | null;
  readonly logTail: string;
  /** The command that would try them again. */
  readonly repair: string;
}

const TAIL_BYTES = 4096;
const TAIL_LINES = 5;

/** Largest first. */
export async function groupFailures(ledger: Ledger, request: Request): Promise<FailureGroup[]> {
  const groups = new Map<
    string,
    { first: Attempt; had: Resources; jobs: number[]; sites: Map<string, number> }
  >();
  for await (const { job, attempts, resources } of selectJobs(ledger, request, { state: 'failed' })) {
    const last = attempts.at(-1);
    if (!last) continue;
    const key = `${last.cause} ${last.exitCode}`;
    const group = groups.get(key) ?? {
      first: last,
      had: { ...request.spec.resources, ...resources },
      jobs: [],
      sites: new Map<string, number>(),
    };
    groups.set(key, group);
    group.jobs.push(job);
    const site = printable(last.site ?? '');
    group.sites.set(site, (group.sites.get(site) ?? 0) + 1);
  }

  const layout = new RequestLayout(ledger.home, request);
  const described = [...groups.values()].map(
    async ({ first: { attempt, cause, exitCode, detail }, had, jobs, sites }) => {
      const id = { job: jobs[0] ?? 0, attempt };
      const logTail = (await tailOf(layout.log(id, 'stderr'))) || (await tailOf(layout.log(id, 'stdout')));
      const isWholeCause = [...groups.values()].filter(({ first }) => first.cause === cause).length === 1;
      const which = isWholeCause ? `--cause ${cause}` : formatRanges(jobs);
      const repair = `bulkflow resubmit ${request.name} ${which}${moreResources(had, cause)}`;
      return {
        cause,
        exitCode,
        count: jobs.length,
        jobs: formatRanges(jobs),
        sites: Object.fromEntries(sites),
        detail: detail && printable(detail),
        logTail,
        repair,
      };
    },
  );
  return (await Promise.all(described)).toSorted((a, b) => b.count - a.count);
}

/** Twice what was too little. */
function moreResources(resources: Resources, cause: Cause | null): string {
  if (cause === 'memory') return ` --memory ${2 * (resources.memoryMiB ?? 2048)}MB`;
  return cause === 'timeout' && resources.timeMs ? ` --time ${Math.ceil(resources.timeMs / 500)}s` : '';
}

/** Reads only the end, since a log may hold gigabytes. Control characters could drive the reader's terminal. */
async function tailOf(path: string): Promise<string> {
  return printableLines(
    (await readEnd(path, TAIL_BYTES)).trimEnd().split('\n').slice(-TAIL_LINES).join('\n'),
  );
}
