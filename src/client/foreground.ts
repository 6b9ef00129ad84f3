/** Runs a launcher while someone watches its logs. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { pause } from '../system/loop.js';
import { signalGroup } from '../system/processes.js';

type Stream = 'stdout' | 'stderr';

export interface Watching {
  /** Hears what the job prints, as it does. */
  readonly onOutput?: (stream: Stream, bytes: Uint8Array) => void | Promise<void>;
  /** Stops the job. */
  readonly signal?: AbortSignal;
}

const POLL_MS = 50;
const GRACE_MS = 5000;
const CHUNK_BYTES = 2 ** 20;

export async function runInForeground(
  args: readonly string[],
  env: NodeJS.ProcessEnv,
  logs: Readonly<Record<Stream, string>>,
  { onOutput, signal }: Watching,
): Promise<void> {
  if (signal?.aborted) return;
  const files = { stdout: await open(logs.stdout, 'w+'), stderr: await open(logs.stderr, 'w+') };
  const buffer = Buffer.alloc(CHUNK_BYTES);
  async function relay(stream: Stream): Promise<number> {
    if (!onOutput) return 0;
    const { bytesRead } = await files[stream].read({ buffer, position: null });
    if (bytesRead > 0) await onOutput(stream, Buffer.from(buffer.subarray(0, bytesRead)));
    return bytesRead;
  }

  const child = spawn('/bin/sh', args, { env, detached: true, stdio: ['ignore', 'ignore', 'inherit'] });
  const send = (name: NodeJS.Signals): void => {
    if (child.pid !== undefined) signalGroup(child.pid, name);
  };
  const kill = (): void => send('SIGKILL');
  let deadline: NodeJS.Timeout | undefined;
  const stop = (): void => {
    send('SIGTERM');
    deadline = setTimeout(kill, GRACE_MS);
  };
  const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
  signal?.addEventListener('abort', stop);
  if (signal?.aborted) stop();
  // Whatever a job left in the background ends with it, and the job ends with this process.
  child.once('exit', kill);
  process.once('exit', kill);
  try {
    await once(child, 'spawn');
    for (let more = true; more;) {
      const wasRunning = isRunning();
      const bytes = (await relay('stdout')) + (await relay('stderr'));
      more = wasRunning || (bytes > 0 && !signal?.aborted);
      if (more && bytes === 0) await pause(POLL_MS);
    }
  } finally {
    if (isRunning()) kill();
    clearTimeout(deadline);
    process.off('exit', kill);
    signal?.removeEventListener('abort', stop);
    await Promise.all([files.stdout.close(), files.stderr.close()]);
  }
}
