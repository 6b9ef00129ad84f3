/** Finds Temporal's command-line program, which holds the server and the Web UI. */
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import lockfile from 'proper-lockfile';
import which from 'which';
import { InputError, messageOf, UnavailableError } from '../model/errors.js';
import { cacheOf, setting, type Environment } from '../system/environment.js';
import { remove } from '../system/files.js';

const INSTALL_LIMIT_MS = 10 * 60_000;

export async function findTemporal(env: Environment, tell: (message: string) => void): Promise<string> {
  const onPath = (name: string): Promise<string | null> => which(name, { path: env['PATH'], nothrow: true });
  const named = setting(env, 'BULKFLOW_TEMPORAL_BIN');
  const found = await onPath(named ?? 'temporal');
  if (found) return found;
  if (named) throw new InputError(`BULKFLOW_TEMPORAL_BIN: ${named} is not an executable file`);

  const cache = cacheOf(env);
  const executable = join(cache, 'temporal');
  if (existsSync(executable)) return executable;

  await mkdir(cache, { recursive: true });
  const release = await lockfile.lock(executable, {
    realpath: false,
    retries: { forever: true, minTimeout: 100, maxTimeout: 500 },
  });
  const scratch = join(cache, 'incoming');
  try {
    if (existsSync(executable)) return executable;
    const installer = (await onPath('micromamba')) ?? (await onPath('mamba')) ?? (await onPath('conda'));
    tell(
      `Fetching Temporal ${installer ? 'from conda-forge' : "from its makers' site"}, once, into ${cache}`,
    );
    await remove(scratch);
    await rename(await (installer ? fromCondaForge(installer, scratch, env) : fromSdk(scratch)), executable);
    return executable;
  } catch (error) {
    throw new UnavailableError(
      `Temporal could not be fetched: ${messageOf(error)}\n` +
        'Install its CLI (https://docs.temporal.io/cli) and put it on PATH, or name it in BULKFLOW_TEMPORAL_BIN.',
    );
  } finally {
    await remove(scratch);
    await release();
  }
}

async function fromCondaForge(installer: string, prefix: string, env: Environment): Promise<string> {
  const args = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
  ];
  await execa(installer, [...args, 'temporalio-cli'], { env, stdin: 'ignore', timeout: INSTALL_LIMIT_MS });
  return join(prefix, 'bin', 'temporal');
}

/** The SDK downloads the program only as part of starting a server, so one is started and stopped. */
async function fromSdk(downloadDir: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  await mkdir(downloadDir);
  const executable = { type: 'cached-download', downloadDir } as const;
  await (await TestWorkflowEnvironment.createLocal({ server: { executable } })).teardown();
  const [file = ''] = await readdir(downloadDir);
  return join(downloadDir, file);
}
