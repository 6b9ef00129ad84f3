// Lets a test see what the grid was really asked to do.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { loadSubmission, statusOf } from './store.js';

/** Every registration, oldest first. `runs` counts how often a node's executable was launched. */
export function submissions(home) {
  const jobs = join(home, 'jobs');
  return (existsSync(jobs) ? readdirSync(jobs) : [])
    .flatMap((key) => loadSubmission(join(jobs, key)) ?? [])
    .sort((a, b) => a.registeredAt - b.registeredAt)
    .map((submission) => ({
      id: submission.id,
      jdl: submission.jdl,
      started: submission.record.read().started ?? false,
      nodes: submission.nodes.map((node) => {
        const { state, runs = 0 } = statusOf({ submission, node });
        return { name: node.name, id: node.id, state, runs };
      }),
    }));
}
