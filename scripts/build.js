// Finishes dist/ after the compiler: adds the worker node's scripts, the spec's JSON Schema and the workflow bundle.
import { cp, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { specJsonSchema } from '../dist/formats/json-schema.js';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

await cp(inProject('src/sandbox/node'), inProject('dist/sandbox/node'), {
  recursive: true,
  filter: (path) => !path.endsWith('rc'),
});
await writeFile(inProject('dist/spec.schema.json'), JSON.stringify(specJsonSchema(), null, 2));
const { code } = await bundleWorkflowCode({
  workflowsPath: inProject('dist/workflows/index.js'),
  // These modules keep no state of their own, so they are loaded once rather than for every workflow.
  preloadModules: [inProject('dist/workflows/index.js')],
  logger: new DefaultLogger('WARN'),
});
await writeFile(inProject('dist/workflows.bundle.js'), code);
