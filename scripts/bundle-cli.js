// Replaces the compiled command line with a bundle. Loading its modules one by one takes longer than most commands.
import { chmod, readFile, rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { rolldown } from 'rolldown';
import license from 'rollup-plugin-license';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** What short commands load. Native modules, and all that only the worker needs, stay where npm put them. */
const BUNDLED = ['@temporalio/client', '@temporalio/common', 'commander', 'kysely', 'tar', 'yaml', 'zod'];
const { dependencies } = JSON.parse(await readFile(inProject('package.json'), 'utf8'));
const packageOf = (specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0];

const bundle = await rolldown({
  input: inProject('src/cli/main.ts'),
  platform: 'node',
  external: (specifier, importer) =>
    importer?.startsWith(inProject('src')) &&
    packageOf(specifier) in dependencies &&
    !BUNDLED.includes(packageOf(specifier)),
  plugins: [license({ thirdParty: { output: inProject('dist/THIRD-PARTY-LICENSES.txt') } })],
});
await rm(inProject('dist/cli'), { recursive: true, force: true });
await bundle.write({ dir: inProject('dist/cli') });
await chmod(inProject('dist/cli/main.js'), 0o755);
