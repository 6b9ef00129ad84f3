/** Renders a request for the node's shell. Users' text appears only inside single quotes, set-up lines aside. */
import { identityOf, inputLists, placeholderNames } from '../model/identity.js';
import { parseTemplate, variableOf } from '../model/placeholders.js';
import { MAX_SEED, SEED_STEP, SEEDS_PER_JOB } from '../model/seeds.js';
import type { RequestSpec, StageOut } from '../model/spec.js';
import type { JobInput } from '../model/splitting.js';
import { isPlaceholderName, parametersOf } from '../model/table.js';
import { quote } from '../system/shell.js';

/** One word, in which each placeholder has become its variable. */
function word(template: string): string {
  const parts = parseTemplate(template).map((part) => {
    if ('placeholder' in part) return `"$${variableOf(part.placeholder)}"`;
    return part.text === '' ? '' : quote(part.text);
  });
  return parts.join('') || "''";
}

/** A list that is a whole word is split at its line ends, into an argument for each name. */
function argumentsOf(spec: RequestSpec, template: string): string {
  const list = [...inputLists(spec).keys()].find((name) => template === `{${name}}`);
  return list ? `$bulkflow_lines_${list}` : word(template);
}

function shellFunction(name: string, lines: readonly string[]): string {
  return [`${name}() {`, ...(lines.length > 0 ? lines : [':']).map((line) => `  ${line}`), '}'].join('\n');
}

/** The specification of the bulk's first job, from which `updateConfig.sh` derives the others'. */
export function renderJobSpec(spec: RequestSpec, firstJob: number): string {
  const first = identityOf(spec, firstJob);
  const values = {
    request: spec.name,
    first_job: first.job,
    first_run: first.run,
    first_seed: first.seed,
    seed_step: SEED_STEP,
    seeds_per_job: SEEDS_PER_JOB,
    max_seed: MAX_SEED,
    total_events: spec.events?.total,
    events_per_job: spec.events?.earlierTotals ? undefined : spec.events?.perJob,
    config: spec.config?.path,
    config_language: spec.config?.language,
    variables: placeholderNames(spec)
      .map((name) => `${name} ${variableOf(name)}`)
      .join(' '),
  };
  return [
    `# The specification of ${first.jobName}, the first job of this bulk.`,
    ...Object.entries(values).map(([name, value]) => `bulkflow_${name}=${quote(String(value ?? ''))}`),
    shellFunction(
      'bulkflow_export_env',
      Object.entries(spec.env).map(([name, value]) => `export ${name}=${word(value)}`),
    ),
    shellFunction('bulkflow_command', [
      'set -f',
      "IFS='\n'",
      `bulkflow_exec ${spec.command.map((template) => argumentsOf(spec, template)).join(' ')}`,
    ]),
    shellFunction(
      'bulkflow_each_output',
      spec.outputs.map((pattern) => `"$1" ${word(pattern)} || return`),
    ),
    '',
  ].join('\n');
}

/** An entry that fails ends the attempt. `set -e` would also trip inside the scripts that entries source. */
export function renderSetup(spec: RequestSpec): string {
  const check = 'bulkflow_status=$?; [ "$bulkflow_status" = 0 ] || exit "$bulkflow_status"';
  return spec.setup.map((entry) => `${entry}\n${check}\n`).join('');
}

/** CMSSW takes a bare path for a logical file name. */
function forCmssw(name: string): string {
  return JSON.stringify(/^(\/store\/|\w+:)/.test(name) ? name : `file:${name}`);
}

/** For each index of a bulk with an input, what its job reads. */
export function renderMembers(
  spec: RequestSpec,
  jobs: readonly number[],
  inputs: ReadonlyMap<number, JobInput>,
): string {
  const cases = jobs.map((job) => {
    const input = inputs.get(job);
    if (!input) throw new Error(`The ledger has no input for job ${job} of ${spec.name}`);
    const isCmssw = spec.config !== undefined && spec.config.language !== 'text';
    const lists = [...inputLists(spec, input)].flatMap(([name, files]) => [
      `export ${variableOf(name)}=${quote(files.join(' '))}`,
      `bulkflow_lines_${name}=${quote(files.join('\n'))}`,
      ...(isCmssw ? [`bulkflow_quoted_${name}=${quote(files.map(forCmssw).join(', '))}`] : []),
    ]);
    const events = `export BULKFLOW_SKIP_EVENTS=${input.skipEvents} BULKFLOW_EVENTS=${input.events}`;
    return [`bulkflow_offset=${job - (jobs[0] ?? 0)}`, events, ...lists];
  });
  return byIndex(cases);
}

/** Each request writes into a folder of its own at every destination. */
export function renderDestinations({ destinations, retryDelayMs }: StageOut, folder: string): string {
  const tries = destinations.map(({ place = '', tool, prefix, suffix }, number) => {
    return `bulkflow_try ${number} ${[place, tool, `${prefix}${folder}/`, suffix].map(quote).join(' ')} && return`;
  });
  return `bulkflow_stage_out_delay=${Math.ceil(retryDelayMs / 1000)}\n${shellFunction('bulkflow_each_destination', tries)}\n`;
}

/** For each index of a bulk with a table, its row. */
export function renderRows(
  columns: readonly string[],
  rows: readonly (readonly string[] | undefined)[],
): string {
  const cases = rows.map((row) => {
    const cells = Object.entries(parametersOf(columns, row)).filter(([column]) => isPlaceholderName(column));
    return cells.map(([column, cell]) => `export ${variableOf(column)}=${quote(cell)}`);
  });
  return byIndex(cases);
}

/** For each index of a bulk, its events. After `extend` they no longer follow from the job's number alone. */
export function renderEvents(spec: RequestSpec, jobs: readonly number[]): string {
  return byIndex(
    jobs.map((job) => {
      const { skipEvents, firstEvent, events } = identityOf(spec, job);
      return [
        `export BULKFLOW_SKIP_EVENTS=${skipEvents} BULKFLOW_FIRST_EVENT=${firstEvent} BULKFLOW_EVENTS=${events}`,
      ];
    }),
  );
}

function byIndex(commands: readonly (readonly string[])[]): string {
  const cases = commands.map((own, index) => `${index}) ${own.join('; ')} ;;`);
  return ['case $bulkflow_offset in', ...cases, 'esac', ''].join('\n');
}
