// The steps at which a worker can be stopped: how to know each, and its name.

const writes = (verb, table, value) => (statement) =>
  new RegExp(`^${verb} .${table}. `).test(statement.sql) &&
  (value === undefined || statement.parameters[0] === value);

/** A transaction is of a kind if one of its statements is. */
export const COMMITS = {
  'submit/claim-bulk': writes('insert into', 'bf_Bulk'),
  'submit/register-jobs': writes('insert into', 'js_JobSpec'),
  'submit/plan': writes('insert into', 'bf_Submission'),
  'submit/record-id': writes('update', 'bf_Submission', 'recorded'),
  'submit/mark-started': writes('update', 'bf_Submission', 'started'),
  'account/record-result': writes('insert into', 'js_JobInstance'),
  'account/decide-retry': writes('update', 'js_JobInstance'),
  'cleanup/begin': writes('update', 'bf_Bulk', 'cleaning'),
  'cleanup/finish': writes('update', 'bf_Bulk', 'cleaned'),
};

/** The function of `fs/promises`, the path that it changes, and the schedulers that cause it, unless all do. */
export const FILE_OPERATIONS = {
  'submit/write-tarball': ['rename', /\/bulk-\d+\.tar\.gz$/],
  'submit/write-launcher': ['rename', /\/run\.sh$/],
  'submit/local-prepare': ['writeFile', /\/local\/held\/[^/]+\/ticket\.json$/, ['local']],
  'submit/local-start': ['rename', /\/local\/queue\/[^/]+$/, ['local']],
  'account/clear-marker': ['unlink', /\/inbox\/[^/]+\.ended$/, ['local', 'slurm']],
  'account/remove-archive': ['rm', /\/result[^/]*\.tar$/, ['htcondor', 'glite']],
  'cleanup/remove-tarball': ['rm', /\/cache\/\d+\/\d+\/[\d.]+$/],
};

/** `wrapper.sh` knows these by their arguments. */
const COMMAND_STEPS = {
  slurm: ['submit/slurm-prepare', 'submit/slurm-start', 'account/slurm-query'],
  htcondor: ['submit/htcondor-prepare', 'submit/htcondor-start', 'account/htcondor-query'],
  glite: [
    'submit/glite-prepare',
    'submit/glite-start',
    'account/glite-query',
    'account/glite-fetch',
    'cleanup/glite-purge',
  ],
};

export const WRAPPED_COMMANDS = {
  slurm: ['sbatch', 'scontrol', 'squeue', 'sacct'],
  htcondor: ['condor_submit', 'condor_release', 'condor_q'],
  glite: ['glite-wms-job-submit', 'glite-wms-job-status', 'glite-wms-job-output'],
};

/** Every moment that a run on these schedulers can reach. */
export function momentsOf(schedulers) {
  const files = Object.entries(FILE_OPERATIONS).flatMap(([step, [, , causes = schedulers]]) =>
    causes.some((name) => schedulers.includes(name)) ? step : [],
  );
  return [...Object.keys(COMMITS), ...files, ...schedulers.flatMap((name) => COMMAND_STEPS[name] ?? [])]
    .toSorted((a, b) => a.localeCompare(b))
    .flatMap((step) => [`${step}:before`, `${step}:after`]);
}
