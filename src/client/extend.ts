/** Gives a request more jobs. Those it has keep their numbers, seeds and events. */
import { isDeepStrictEqual } from 'node:util';
import { up, type Surroundings } from '../embedded/services.js';
import { checkFlags } from '../formats/draft.js';
import type { SpecInput, SpecValues } from '../formats/spec-schema.js';
import { readTable } from '../formats/table.js';
import { range } from '../model/collections.js';
import { InputError } from '../model/errors.js';
import { RequestLayout } from '../model/layout.js';
import { canNumber } from '../model/identity.js';
import type { RequestSpec } from '../model/spec.js';
import { spelledAs, type Table } from '../model/table.js';
import { readRows, saveRows } from '../sandbox/rows.js';
import { addJobs } from '../store/amendments.js';
import { withRequest, type Request } from '../store/requests.js';
import { wake } from './repair.js';

/** One of the three. */
export type Extension = Pick<SpecInput, 'jobs' | 'events' | 'table'>;

export async function extend(
  surroundings: Surroundings,
  request: Request,
  flags: Extension,
): Promise<number> {
  const { ledger } = surroundings;
  const more = checkFlags(flags);
  checkExtensible(request, more);
  const layout = new RequestLayout(ledger.home, request);
  const rows = more.table === undefined ? undefined : await newRows(layout, request.spec, more.table);
  if (rows?.added.length === 0) return 0;
  const grown = grow(request.spec, { ...more, jobs: rows?.added.length ?? more.jobs });
  if (!canNumber(request.spec, grown.jobs)) {
    throw new InputError(`That would make ${grown.jobs} jobs, more than ${request.name} can number.`);
  }

  const { endpoint } = await up(surroundings);
  await withRequest(ledger.db, request.name, async (locked) => {
    checkExtensible(locked.request, more);
    if (locked.request.jobCount !== request.jobCount)
      throw new InputError(
        `${request.name} was extended meanwhile. Repeat the command if you still want to.`,
      );
    if (rows) await saveRows(layout, [...rows.known, ...rows.added], rows.known.length);
    await addJobs(locked, grown);
  });
  await wake(ledger, endpoint, request.name);
  return grown.jobs - request.jobCount;
}

function checkExtensible({ name, spec, killed, planned }: Request, more: SpecValues): void {
  if (spec.input)
    throw new InputError(`The jobs of ${name} follow from its input. Submit a new request for more files.`);
  if (killed) throw new InputError(`${name} was killed. Submit a new request.`);
  if (!planned) throw new InputError(`${name} is still being planned. Repeat the command in a moment.`);
  const ways = spec.columns ? ['table'] : ['jobs', ...(spec.events ? ['events'] : [])];
  const [way, another] = Object.keys(more);
  if (way === undefined || another !== undefined || !ways.includes(way)) {
    throw new InputError(`Extend ${name} with ${ways.map((flag) => `--${flag}`).join(' or ')}.`);
  }
}

function grow({ jobs, events }: RequestSpec, more: SpecValues): Pick<RequestSpec, 'jobs' | 'events'> {
  if (!events) return { jobs: jobs + (more.jobs ?? 0) };
  const { total, perJob, earlierTotals = [] } = events;
  const added = more.events ?? (more.jobs ?? 0) * perJob;
  return {
    jobs: jobs + Math.ceil(added / perJob),
    events: { total: total + added, perJob, earlierTotals: [...earlierTotals, total] },
  };
}

/** A file that begins with all the known rows is the old table, grown. Any other repeat of a row is likely a mistake. */
async function newRows(
  layout: RequestLayout,
  { columns = [], jobs, name }: RequestSpec,
  file: string,
): Promise<Record<'known' | 'added', Table['rows']>> {
  const table = await readTable(file);
  const given = spelledAs(table.columns, columns);
  if (!isDeepStrictEqual(given.toSorted(), columns.toSorted())) {
    throw new InputError(
      `${file} has the columns ${table.columns.join(', ')}, and ${name} has ${columns.join(', ')}.`,
    );
  }
  const rows = table.rows.map((row) => columns.map((column) => row[given.indexOf(column)] ?? ''));
  const known = [...(await readRows(layout, range(jobs))).values()].map((row) =>
    row.slice(0, columns.length),
  );
  if (known.every((row, job) => isDeepStrictEqual(row, rows[job]))) return { known, added: rows.slice(jobs) };
  const seen = new Set(known.map((row) => JSON.stringify(row)));
  const repeated = rows.find((row) => seen.has(JSON.stringify(row)));
  if (repeated) {
    throw new InputError(
      `${file}: ${name} already has the row "${repeated.join()}". Give only new rows, or the unchanged table with new rows at its end.`,
    );
  }
  return { known, added: rows };
}
