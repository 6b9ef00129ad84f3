/** What the DBS writer takes. One file that it does not take would hold up its whole block for good. */
import { normalize } from 'node:path';
import type { OutputFile } from '../model/states.js';

/** Of the forms in the DBS writer's lexicon, these alone have room for a folder for each attempt. */
const LFN_BASE = /^\/store\/(mc|(temp\/)*(user|group)\/([a-zA-Z\d.]+|[\w-]+)(?=$|\/[a-zA-Z]))(\/[\w-]+)*$/;
/** The writer is stricter than the reader. */
const DATASET = /^\/[a-zA-Z][\w-]+\/[^/]+\/[A-Z-]{1,50}$/;

/** Why DBS would refuse every block, which would otherwise show only after the jobs have run. */
export function namingProblem(lfnBase: string, datasets: readonly string[]): string | undefined {
  if (!LFN_BASE.test(lfnBase))
    return `DBS takes no files under ${lfnBase}. Use an lfnBase in /store/user/NAME, /store/group/NAME or /store/mc, with no dots in the folders below.`;
  const refused = datasets.find((dataset) => !DATASET.test(dataset));
  return (
    refused &&
    `DBS takes no dataset named ${refused}. Its first part needs a letter first and two characters or more, and its tier at most 50 capitals and hyphens.`
  );
}

const FILE_PATH = /^([\w-]+\/)*[\w-]+\.root$/;
const FILE_RULE = 'its name must be letters, digits, _ and -, and then .root';
const MAX_LFN_LENGTH = 500;

/** Why DBS would refuse this file. */
export function fileProblem({ path, size, lfn = path }: OutputFile): string | undefined {
  if (!FILE_PATH.test(path)) return FILE_RULE;
  if (lfn.length > MAX_LFN_LENGTH) return `its logical name is longer than ${MAX_LFN_LENGTH} characters`;
  return size === 0 ? 'it is empty' : undefined;
}

/** Why DBS would refuse whatever one of these patterns matches. One without an extension is judged by its files. */
export function patternProblem(
  outputs: readonly string[],
  isPublished: (path: string) => boolean,
): string | undefined {
  const refused = outputs.find((pattern) => {
    const example = normalize(pattern).replace(/\{\w+\}|\[[^\]]*\]|[*?]/g, '0');
    return /\.\w+$/.test(pattern) && isPublished(example) && !FILE_PATH.test(example);
  });
  return (
    refused &&
    `DBS takes no file like ${refused}: ${FILE_RULE}. To publish only some outputs, write dataset: {'*.root': NAME}.`
  );
}
