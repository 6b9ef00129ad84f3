import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const readSample = (samples, service, name) =>
  JSON.parse(readFileSync(join(samples, service, `${name}.json`), 'utf8'));
