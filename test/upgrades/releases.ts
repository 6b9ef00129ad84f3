import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('releases', import.meta.url));

/** What scripts/record-release.js wrote at each release. */
export const releases = readdirSync(root).map((version) => ({ version, folder: join(root, version) }));
