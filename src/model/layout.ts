/** Where things lie under the home. */
import { basename, join } from 'node:path';
import type { StageOut } from './spec.js';
import type { AttemptId, OutputFile } from './states.js';

/** Keeps every folder within 1,000 entries: 12345 lies in `0/012/12345`. */
function shard(number: number): string {
  const thousands = Math.floor(number / 1000);
  return `${Math.floor(thousands / 1000)}/${String(thousands % 1000).padStart(3, '0')}/${number}`;
}

/** Relative to the request's folder. */
export function attemptFolder({ job, attempt }: AttemptId): string {
  return `jobs/${shard(job)}/attempt-${attempt}`;
}

interface Owner {
  readonly name: string;
  readonly key: string;
}

export class RequestLayout {
  readonly root: string;
  readonly #home: string;
  readonly #request: Owner;
  readonly #generation: number;

  /** The random key keeps two submissions that race for one name out of each other's folder. */
  constructor(home: string, request: Owner, generation: number = 0) {
    this.#home = home;
    this.#request = request;
    this.#generation = generation;
    this.root = join(home, 'requests', `${request.name}.${request.key}`);
  }

  /** A bulk that is opened again gets a new cache area, which a late cleanup of the old one cannot touch. */
  ofGeneration(generation: number): RequestLayout {
    return new RequestLayout(this.#home, this.#request, generation);
  }

  get jobs(): string {
    return join(this.root, 'jobs');
  }

  get snapshot(): string {
    return join(this.root, 'snapshot');
  }

  /** Jobs drop an empty file here as they start and end, so that one listing finds all the news. */
  get inbox(): string {
    return join(this.root, 'inbox');
  }

  get caches(): string {
    return join(this.root, 'cache');
  }

  /** A bulk's cache area: everything that its cleanup removes. */
  cache(bulk: number): string {
    return join(this.caches, shard(bulk) + (this.#generation > 0 ? `.${this.#generation}` : ''));
  }

  /** The user's files, compressed. Each update of the sandbox adds a version. */
  sandbox(version: number): string {
    return join(this.snapshot, `sandbox-${version}.tar.gz`);
  }

  tarball(bulk: number, sandboxVersion: number = 1): string {
    return join(
      this.cache(bulk),
      `bulk-${bulk}${sandboxVersion > 1 ? `.sandbox-${sandboxVersion}` : ''}.tar.gz`,
    );
  }

  /** A copy of the grid proxy, for nodes that share the home but not the submit host's `/tmp`. */
  proxy(bulk: number): string {
    return join(this.cache(bulk), 'proxy.pem');
  }

  submission(bulk: number, key: string): string {
    return join(this.cache(bulk), key);
  }

  attempt(id: AttemptId): string {
    return join(this.root, attemptFolder(id));
  }

  addressOf(id: AttemptId, file: Pick<OutputFile, 'path' | 'address'>): string {
    return file.address ?? join(this.attempt(id), 'outputs', file.path);
  }

  /** DBS takes no dot in a folder, and only a letter first in the one below a user's own. */
  stagedFolder({ isForDbs }: StageOut): string {
    const folder = basename(this.root);
    return isForDbs ? `request-${folder.replace(/[^\w-]/g, '-')}` : folder;
  }

  /** What follows a destination's prefix. `stageOut.sh` adds all after the first folder on the node. */
  stagedName(stageOut: StageOut, id: AttemptId, path: string): string {
    return `${this.stagedFolder(stageOut)}/${attemptFolder(id).replace(/^jobs\//, '')}/${path}`;
  }

  log(id: AttemptId, stream: 'stdout' | 'stderr'): string {
    return join(this.attempt(id), `${stream}.log`);
  }
}
