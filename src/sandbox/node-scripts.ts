import { readFile } from 'node:fs/promises';
import { builtFile } from '../system/files.js';

/** The folder inside a bulk's tarball that is bulkflow's own. */
export const OWN_FOLDER = '.bulkflow';

export function nodeScript(
  name: 'run.sh' | 'job.sh' | 'updateConfig.sh' | 'outputs.sh' | 'stageOut.sh',
): Promise<string> {
  return readFile(builtFile(`sandbox/node/${name}`), 'utf8');
}
