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

  /** Runs these indices in one slot. */
  async function runSlot(indices: number[], attempt = 1) {
    const members = indices.map((index) => ({
      index,
      attempt,
      job: [...inputs.keys()][index] ?? firstJob + index,
    }));
    const script = join(directory, 'run.sh');
    const spec = { ...inspected.spec, submitterPath: path };
    writeFileSync(
      script,
      await renderLauncher({
        manifest: [members],
        spec,
        layout,
        bulk: 0,
        container: spec.resources.container,
      }),
    );
    await execa(shell[0]!, [...shell.slice(1), script, '0'], {
      extendEnv: false,
      env: { PATH: process.env.PATH },
      reject: false,
    });
    const resultOf = async (member) => ({
      ...(await readResult(layout, member, spec.stageOut))!,
      stdout: readFileSync(layout.log(member, 'stdout'), 'utf8'),
      stderr: readFileSync(layout.log(member, 'stderr'), 'utf8'),
      folder: layout.attempt(member),
    });
    return Promise.all(members.map(resultOf));
  }
  const run = async (index: number, attempt = 1) => (await runSlot([index], attempt))[0]!;
  return { run, runSlot, layout, directory, spec: inspected.spec };
}

export const runOnNode = async (input, files: Files = {}) =>
  (await bulkOnNode({ jobs: 1, ...input }, files)).run(0);
