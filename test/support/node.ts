import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { draftRequest } from '../../src/client/vet.js';
import { planStageOut } from '../../src/locations/destinations.js';
import { RequestLayout } from '../../src/model/layout.js';
import { inspect } from '../../src/sandbox/inspect.js';
import { renderLauncher } from '../../src/sandbox/launcher.js';
import { readResult } from '../../src/sandbox/results.js';
import { writeSnapshot } from '../../src/sandbox/snapshot.js';
import { buildTarball } from '../../src/sandbox/tarball.js';
import { scratch, type Files } from './folders.js';

/** Builds a real tarball, and runs its jobs through the node's scripts with no scheduler in between. */
export async function bulkOnNode(
  input,
  files: Files = {},
  { firstJob = 0, inputs = new Map(), path = process.env.PATH!, shell = ['sh'] } = {},
) {
  const directory = scratch(files);
  const home = join(directory, 'home');
  const draft = await draftRequest(
    { BULKFLOW_HOME: home },
    { name: 'demo', firstRun: 55, ...input },
    { directory },
  );
  const plain = await inspect(draft, home);
  const inspected = { ...plain, spec: { ...plain.spec, stageOut: await planStageOut(draft, undefined) } };
  const layout = new RequestLayout(home, { name: 'demo', key: 'key' });
  await writeSnapshot(layout, inspected);
  await buildTarball(
    layout,
    inspected.spec,
    { bulk: 0, jobs: inputs.size > 0 ? [...inputs.keys()] : [firstJob] },
    inputs,
  );
  mkdirSync(layout.inbox);

  async function run(index: number, attempt = 1) {
    const member = { index, attempt, job: [...inputs.keys()][index] ?? firstJob + index };
    const script = join(directory, 'run.sh');
    writeFileSync(
      script,
      await renderLauncher({
        manifest: [[member]],
        spec: { ...inspected.spec, submitterPath: path },
        layout,
        bulk: 0,
        container: inspected.spec.resources.container,
      }),
    );
    await execa(shell[0]!, [...shell.slice(1), script, '0'], {
      extendEnv: false,
      env: { PATH: process.env.PATH },
      reject: false,
    });
    const [stdout, stderr] = (['stdout', 'stderr'] as const).map((log) =>
      readFileSync(layout.log(member, log), 'utf8'),
    );
    return {
      ...(await readResult(layout, member, inspected.spec.stageOut))!,
      stdout: stdout!,
      stderr: stderr!,
      folder: layout.attempt(member),
    };
  }
  return { run, layout, directory, spec: inspected.spec };
}

export const runOnNode = async (input, files: Files = {}) =>
  (await bulkOnNode({ jobs: 1, ...input }, files)).run(0);
