/** Turns an old CMSSW configuration into a template, with a placeholder wherever jobs must differ. */
import { InputError } from '../model/errors.js';
import { escapeTemplate } from '../model/placeholders.js';
import { seedPlaceholder, SEEDS_PER_JOB } from '../model/seeds.js';
import type { RequestSpec } from '../model/spec.js';
import { parseCfg, type Assignment, type Cfg, type Token } from './cfg-parser.js';

export interface CfgTemplate {
  readonly template: string;
  /** Each output file's name in the original, and its name in the template. */
  readonly renamed: ReadonlyMap<string, string>;
}

/** `updateConfig.sh` looks for this line, to know that it has the template and not a replacement. */
const MARK = '# bulkflow job {jobName}';

type Block = Assignment & { readonly brace: Token };

export function cfgTemplate(
  text: string,
  file: string,
  { events, input }: Pick<RequestSpec, 'events' | 'input'>,
): CfgTemplate {
  const cfg = parseCfg(text, file);
  const source = cfg.assignments.find((entry): entry is Block => entry.path === 'source' && !!entry.brace);
  if (!source) {
    throw new InputError(
      `${file}: has no source block of its own, so jobs cannot get their run numbers. Move it here.`,
    );
  }
  const inSource = (name: string): Assignment[] =>
    cfg.assignments.filter(({ path }) => path === `source.${name}` || path === `${source.type}.${name}`);
  const setInSource = (type: string, name: string, placeholder: string): Token[] =>
    overwrite(inSource(name), placeholder) ?? [
      insertInto(source, `untracked ${type} ${name} = ${placeholder}`),
    ];

  // To a PoolSource these two mean "drop everything before", which would lose events.
  const numbersEvents = source.type !== 'PoolSource';
  const readsFiles = !numbersEvents || input !== undefined || inSource('fileNames').length > 0;
  const outputs = outputEdits(cfg, source);
  const edits = [seedEdits(cfg, file, readsFiles), outputs.edits];
  if (numbersEvents) edits.push(setInSource('uint32', 'firstRun', '{run}'));
  if (input) {
    const lists = {
      fileNames: '{bulkflowInputs}',
      ...(input.parents && { secondaryFileNames: '{bulkflowParents}' }),
    };
    for (const [name, placeholder] of Object.entries(lists)) {
      const vectors = inSource(name).flatMap(({ brace, closing }) =>
        brace && closing ? [{ start: brace.start, end: closing.end, text: `{ ${placeholder} }` }] : [],
      );
      edits.push(
        vectors.length > 0 ? vectors : [insertInto(source, `untracked vstring ${name} = { ${placeholder} }`)],
      );
    }
  }
  if (events ?? input) {
    if (events && events.total >= 2 ** 32)
      throw new InputError(`${file}: this language cannot number ${events.total} events`);
    if (events && numbersEvents) edits.push(setInSource('uint32', 'firstEvent', '{firstEvent}'));
    if (readsFiles) edits.push(setInSource('uint32', 'skipEvents', '{skipEvents}'));
    const limits = [
      ...inSource('maxEvents'),
      ...cfg.assignments.filter(({ path }) => /^maxEvents\.(in|out)put$/.test(path)),
    ];
    edits.push(overwrite(limits, '{events}') ?? setInSource('int32', 'maxEvents', '{events}'));
  }
  return { template: `${applyEdits(text, edits.flat())}\n${MARK}\n`, renamed: outputs.renamed };
}

function overwrite(assignments: readonly Assignment[], text: string): Token[] | undefined {
  const edits = assignments.flatMap(({ values }) => values.map((value) => ({ ...value, text })));
  return edits.length > 0 ? edits : undefined;
}

function insertInto({ brace }: Block, line: string): Token {
  return { start: brace.end, end: brace.end, text: `\n    ${line}\n` };
}

function seedEdits(cfg: Cfg, file: string, readsFiles: boolean): Token[] {
  const seeds = cfg.assignments
    .filter(({ path }) => /^RandomNumberGeneratorService\..*seed/i.test(path))
    .flatMap(({ values }) => values.filter((value) => /^(0x[\da-f]+|\d+)$/i.test(value.text)));
  if (seeds.length > SEEDS_PER_JOB) {
    throw new InputError(`${file}: has ${seeds.length} seeds, and a job gets at most ${SEEDS_PER_JOB}`);
  }
  if (seeds.length === 0 && cfg.hasIncludes && !readsFiles) {
    throw new InputError(
      `${file}: sets no seed itself, so all jobs would share those of an included file and simulate the same ` +
        'events. Move the RandomNumberGeneratorService block here.',
    );
  }
  return seeds.map((seed, nth) => ({ ...seed, text: seedPlaceholder(nth) }));
}

/** ProdAgent's names: `<job>-<module>.root`, and `<job>-<module>-Output.xml` for the catalogue. */
function outputEdits(cfg: Cfg, source: Block): { edits: Token[]; renamed: Map<string, string> } {
  const types = new Map(
    cfg.assignments.filter(({ type }) => type).map(({ path, type }) => [path, type ?? '']),
  );
  const edits: Token[] = [];
  const renamed = new Map<string, string>();
  for (const { path, values } of cfg.assignments) {
    const [, module, parameter] = /^([\w-]+)\.(fileName|logicalFileName|catalog)$/.exec(path) ?? [];
    const [value] = values;
    if (!module || !value || module === source.type || !/^["']/.test(value.text)) continue;
    // A module that is only seen in a `replace` lies in an included file, and its type is unknown.
    if (!/OutputModule$|^TFileService$/.test(types.get(module) ?? 'OutputModule')) continue;
    const original = value.text.slice(1, -1);
    const [, folder = '', extension = '.root'] = /^(.*[/:])?.*?(\.\w+)?$/s.exec(original) ?? [];
    const name = `${escapeTemplate(folder)}{jobName}-${module}${parameter === 'catalog' ? '-Output.xml' : extension}`;
    edits.push({ ...value, text: `"${name}"` });
    renamed.set(original.replace(/^file:/, ''), name.replace(/^file:/, ''));
  }
  return { edits, renamed };
}

/** The text between the edits is escaped, since this language has braces of its own. */
function applyEdits(text: string, edits: readonly Token[]): string {
  let template = '';
  let position = 0;
  for (const edit of edits.toSorted((a, b) => a.start - b.start)) {
    template += escapeTemplate(text.slice(position, edit.start)) + edit.text;
    position = edit.end;
  }
  return template + escapeTemplate(text.slice(position));
}
