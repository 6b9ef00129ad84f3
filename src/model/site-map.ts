/** Three kinds of name that look alike and must never be mixed, and the one way between them. */
import { groupBy } from './collections.js';

type Name<Kind extends string> = string & { readonly kind: Kind };

/** A storage element's host name, the oldest form of location. */
export type StorageHost = Name<'host'>;
/** Where data is: a PhEDEx node or a Rucio RSE. */
export type StorageNode = Name<'node'>;
/** Where jobs run. */
export type Site = Name<'site'>;

/** How a scheduler reaches a site. */
export interface SiteRoute {
  readonly name: Site;
  /** The site's own storage hosts. */
  readonly hosts: readonly StorageHost[];
  readonly partition?: string;
  readonly constraint?: string;
}

export interface SiteTables {
  readonly sites: readonly SiteRoute[];
  /** Many to many: the site can read the node. */
  readonly reads: readonly (readonly [StorageNode, Site])[];
  /** Many to many: the host serves the node. */
  readonly serves: readonly (readonly [StorageHost, StorageNode])[];
}

/** Tape, the buffers in front of it, and the export pool are closed to jobs. */
export function isTape(node: StorageNode): boolean {
  return /_(MSS|Tape|Buffer|Export)$/i.test(node);
}

export class SiteMap {
  readonly routes: ReadonlyMap<Site, SiteRoute>;
  readonly #readers: ReadonlyMap<StorageNode, SiteTables['reads']>;
  readonly #served: ReadonlyMap<string, SiteTables['serves']>;

  /** Later tables add to earlier ones. */
  constructor(...tables: readonly SiteTables[]) {
    const routes = new Map<Site, SiteRoute>();
    for (const route of tables.flatMap((table) => table.sites)) {
      const hosts = [...new Set([...(routes.get(route.name)?.hosts ?? []), ...route.hosts])];
      routes.set(route.name, { ...route, hosts });
    }
    this.routes = routes;
    this.#readers = groupBy(
      tables.flatMap((table) => table.reads),
      ([node]) => node,
    );
    this.#served = groupBy(
      tables.flatMap((table) => table.serves),
      ([host]) => host.toLowerCase(),
    );
  }

  get sites(): Site[] {
    return [...this.routes.keys()].toSorted();
  }

  /** The nodes behind a name that a catalogue or a job gave, which may be a host's or a node's. */
  nodesOf(storage: string): StorageNode[] {
    const served = this.#served.get(storage.toLowerCase());
    return served ? [...new Set(served.map(([, node]) => node))] : [storage as StorageNode];
  }

  /** The one node that a written file is at. A host that also serves tape means the disk that jobs can read. */
  nodeOf(storage: string): { readonly node?: StorageNode; readonly problem?: string } {
    const nodes = this.nodesOf(storage).filter((node) => !isTape(node) && this.#readers.has(node));
    if (nodes.length > 1) return { problem: `the storage ${storage} could be any of ${nodes.join(', ')}` };
    return nodes[0]
      ? { node: nodes[0] }
      : { problem: `the storage ${storage} is no readable node of the site map` };
  }

  sitesReading(storage: string): Site[] {
    const readable = this.nodesOf(storage).filter((node) => !isTape(node));
    return [
      ...new Set(readable.flatMap((node) => this.#readers.get(node) ?? []).map(([, site]) => site)),
    ].toSorted();
  }
}
