// Snakemake, and a bare Slurm array.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { secondsOf, until } from '../home.js';
import { SLOTS, withWorkload } from './workload.js';

const snakefile = (script, jobs) => `
localrules: all

rule all:
    input: expand("done/{job}", job=range(${jobs}))

rule job:
    output: touch("done/{job}")
    retries: 2
    shell: "${script} {wildcards.job}"
`;

export const snakemake = (jobs, scheduler) =>
  withWorkload({ jobs }, async ({ folder, script }) => {
    await writeFile(join(folder, 'Snakefile'), snakefile(script, jobs));
    const where =
      scheduler === 'slurm' ? ['--cluster', 'sbatch --output=/dev/null', '--jobs', jobs] : ['--cores', SLOTS];
    const args = [...where, '--scheduler', 'greedy', '--max-jobs-per-second', 1000, '--quiet'];
    // With a socket for its input, each job's bash would read ~/.bashrc.
    return secondsOf(() => execa('snakemake', args.map(String), { cwd: folder, stdin: 'ignore' }));
  });

/** `sbatch --wait` looks ever less often, and would add its own delay. */
export const bareArray = (jobs) =>
  withWorkload({ jobs, retries: false }, ({ folder, script }) =>
    secondsOf(async () => {
      const args = [
        '--parsable',
        `--array=0-${jobs - 1}`,
        '--output=/dev/null',
        `--wrap=${script} $SLURM_ARRAY_TASK_ID`,
      ];
      const { stdout: id } = await execa('sbatch', args, { cwd: folder });
      await until(async () => (await execa`squeue --noheader --jobs=${id}`).stdout === '', 250);
    }),
  );
