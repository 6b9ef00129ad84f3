/** Who is told of a request's outputs. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import picomatch from 'picomatch';
import type { Draft } from '../formats/draft.js';
import { dataServices } from '../formats/input-spec.js';
import type { Subscription } from '../model/output-blocks.js';
import type { StorageNode } from '../model/site-map.js';
import type { Publication, StageOut } from '../model/spec.js';
import { homeOf } from '../system/environment.js';
import type { Atlas } from './atlas.js';
import { namingProblem, patternProblem } from './dbs-lexicon.js';
import { dbsRegistrar } from './dbs-registrar.js';
import { phedexTransfers } from './phedex-transfers.js';
import type { Registrar, Transfers } from './registrar.js';
import { rucioTransfers } from './rucio-transfers.js';

export function registrarsFor(
  atlas: Atlas,
  { services, group }: Publication,
): { dbs?: Registrar; transfers?: Transfers } {
  const { dbs, rucio, phedex } = services;
  if (dbs === undefined) return {};
  const overPhedex =
    phedex === undefined ? undefined : phedexTransfers(phedex, atlas.http('PhEDEx'), { dbs, group });
  return {
    dbs: dbsRegistrar(dbs, atlas.http('DBS')),
    transfers: rucio === undefined ? overPhedex : rucioTransfers(atlas.rucio(rucio)),
  };
}

/** Gives the dataset, if any, that a job's output goes into. */
export function datasetFinder(datasets: Publication['datasets']): (path: string) => string | undefined {
  const rules = Object.entries(datasets).map(([pattern, dataset]) => ({
    dataset,
    matches: picomatch(pattern, { basename: !pattern.includes('/'), dot: true }),
  }));
  return (path) => rules.find(({ matches }) => matches(path))?.dataset;
}

function problemForDbs(
  outputs: readonly string[],
  stageOut: StageOut | undefined,
  datasets: Publication['datasets'],
): string | undefined {
  if (stageOut?.lfnBase === undefined || stageOut.destinations.some(({ storage }) => !storage))
    return 'files in DBS need stageOut with an lfnBase, and a storage for each destination.';
  const datasetOf = datasetFinder(datasets);
  return (
    namingProblem(stageOut.lfnBase, Object.values(datasets)) ??
    patternProblem(outputs, (path) => datasetOf(path) !== undefined)
  );
}

export async function planPublication(
  atlas: Atlas,
  draft: Draft,
  stageOut: StageOut | undefined,
): Promise<Publication | undefined> {
  const { publish, directory, spec, refuse } = draft;
  if (!publish) return undefined;
  const named = publish.catalogue && resolve(directory, publish.catalogue);
  const catalogue = named ?? join(homeOf(atlas.env), 'catalogues', `${spec.name}.csv`);
  if (existsSync(catalogue))
    refuse('publish', `${catalogue} exists, and would be overwritten. Name another file, or remove it.`);
  const services = dataServices(atlas.env, { catalogue: named }) ?? {};
  const dbsProblem = services.dbs && problemForDbs(spec.outputs, stageOut, publish.dataset);
  if (dbsProblem) refuse('publish', `${dbsProblem} For a file alone, name it in publish.catalogue.`);

  const subscribed = (nodes: readonly string[], custodial: boolean): Subscription[] =>
    nodes.map((node) => ({ node: node as StorageNode, custodial }));
  const publication: Publication = {
    datasets: publish.dataset,
    catalogue,
    services,
    group: publish.group,
    subscriptions: [...subscribed(publish.custodial, true), ...subscribed(publish.nonCustodial, false)],
    limits: {
      files: publish.blockFiles,
      events: publish.blockEvents,
      bytes: publish.blockSize,
      ageMs: publish.blockAge,
    },
  };
  const twice = publish.custodial.find((node) => publish.nonCustodial.includes(node));
  if (twice) refuse('publish', `${twice} cannot be both custodial and nonCustodial.`);
  const { transfers } = registrarsFor(atlas, publication);
  for (const subscription of publication.subscriptions) {
    const problem = transfers
      ? await transfers.problemWith(subscription)
      : 'a subscription needs BULKFLOW_DBS_URL, and BULKFLOW_RUCIO_URL or BULKFLOW_PHEDEX_URL';
    if (problem) refuse('publish', `${problem.replace(/\.$/, '')}.`);
  }
  return publication;
}
