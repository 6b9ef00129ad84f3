/** Holds a request while its results would have nowhere to go, and spares the jobs that this has failed. */
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { RequestLayout } from '../model/layout.js';
import type { AttemptEnd } from '../model/states.js';
import { endHold, holdRequest } from '../store/holds.js';
import type { Request } from '../store/requests.js';
import type { Database } from '../store/tables.js';
import { writeProblem } from '../system/disk.js';

/** A few looks of the watch. */
const FAILURE_MARGIN_MS = 5000;
/** A job that could not even write its result is found lost only after several queries. */
const LOSS_MARGIN_MS = 5 * 60_000;

interface Watched {
  readonly request: Request;
  readonly layout: RequestLayout;
}

export class DiskWatch {
  /** In memory, since the ledger may lie on the very disk that is full. */
  readonly #troubles = new Map<string, { readonly problem: string; readonly seenAt: number }>();

  async problemOf({ request, layout }: Watched): Promise<string | undefined> {
    const problem = (await writeProblem(layout.jobs)) ?? (await destinationProblem({ request, layout }));
    if (problem) this.#troubles.set(request.key, { problem, seenAt: Date.now() });
    return problem;
  }

  async holdWhileTroubled(db: Database, watched: Watched): Promise<void> {
    const { name, key, hold } = watched.request;
    const problem = await this.problemOf(watched);
    if (problem && problem !== hold?.reason) await holdRequest(db, name, problem);
    else if (!problem && hold && hold.reason === this.#troubles.get(key)?.problem) await endHold(db, name);
  }

  /** A failure during the trouble counts as an interruption. Those are bounded, in case the job itself fills the disk. */
  async excuse(watched: Watched, ends: readonly AttemptEnd[]): Promise<readonly AttemptEnd[]> {
    if (!ends.some(({ failure }) => failure)) return ends;
    await this.problemOf(watched);
    const trouble = this.#troubles.get(watched.request.key);
    if (!trouble) return ends;
    return ends.map((end) => {
      const marginMs = end.failure?.cause === 'lost' ? LOSS_MARGIN_MS : FAILURE_MARGIN_MS;
      if (!end.failure || end.endedAt > trouble.seenAt + marginMs) return end;
      return { ...end, failure: { cause: 'disk', detail: `${trouble.problem}, and ${end.failure.detail}` } };
    });
  }
}

/** Only if every destination is a folder that this host can see, and none takes files. A site's own may be another. */
async function destinationProblem({ request, layout }: Watched): Promise<string | undefined> {
  let problem: string | undefined;
  const { stageOut } = request.spec;
  if (!stageOut) return undefined;
  for (const { tool, prefix, place } of stageOut.destinations) {
    if (tool !== 'cp' || place !== undefined || !existsSync(dirname(prefix))) return undefined;
    problem = await writeProblem(prefix + layout.stagedFolder(stageOut));
    if (!problem) return undefined;
  }
  return problem;
}
