// PBS as a scheduler module. It declares no supportsBulk, so each submission is one job in slot 0.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const GONE = /Unknown Job Id|Job has finished|invalid for state of job/;
const STATES = { R: 'running', E: 'running', F: 'ended' };

/** @type {import('bulkflow').SchedulerFactory} */
export default function pbs({ run, Refusal }) {
  async function qdel(ids) {
    if (ids.length > 0) await run('qdel', ids, { tolerate: GONE });
  }

  return {
    name: 'pbs',

    async prepare({ key, directory, spec }) {
      const { queue } = spec.resources;
      const script = join(directory, 'pbs.sh');
      await writeFile(script, '#!/bin/sh\ncd "$PBS_O_WORKDIR" && exec sh run.sh 0\n');
      // -h holds the job, and -r n leaves retries to bulkflow.
      const args = ['-h', '-r', 'n', '-N', key, ...(queue ? ['-q', queue] : []), script];
      try {
        return (await run('qsub', args, { cwd: directory })).trim();
      } catch (error) {
        throw /Unknown queue/.test(error.message) ? new Refusal(error.message) : error;
      }
    },

    async start({ handle }) {
      await run('qrls', [handle], { tolerate: GONE });
    },

    async query(submissions) {
      const ids = submissions.map(({ handle }) => handle);
      const { Jobs = {} } = JSON.parse(await run('qstat', ['-f', '-F', 'json', ...ids], { tolerate: GONE }));
      return submissions
        .filter(({ handle }) => handle in Jobs)
        .map(({ key, handle }) => ({ key, slot: 0, state: STATES[Jobs[handle].job_state] ?? 'queued' }));
    },

    cancel: (submissions) => qdel(submissions.map(({ handle }) => handle)),

    async discard(submissions) {
      for (const { key } of submissions)
        await qdel((await run('qselect', ['-N', key])).split('\n').filter(Boolean));
    },
  };
}
