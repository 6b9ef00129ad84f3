import { cpSync, mkdtempSync, readdirSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { removeFolder, writeFiles } from '../support/folders.js';
import { User } from '../support/user.js';

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const INSTALL_LIMIT_MS = 600_000;

const PROJECT = {
  'package.json': JSON.stringify({ private: true, type: 'module' }),
  'tsconfig.json': JSON.stringify({
    compilerOptions: { strict: true, target: 'esnext', module: 'nodenext', types: ['node'] },
    files: ['program.ts'],
  }),
  'program.ts': `
    import { Bulkflow, type SpecInput, type Status } from 'bulkflow';

    // @ts-expect-error Types that failed to resolve would let this through.
    const mistyped: SpecInput = { name: 'typed', command: ['true'], jobs: [] };

    const bulkflow = await Bulkflow.open();
    await bulkflow.submit({ name: 'typed', command: ['true'], jobs: 2, bulkSize: 2 });
    const { state, counts }: Status = await bulkflow.wait('typed');
    console.log(state, counts.succeeded);
    await bulkflow.close();
  `,
};

/** Packing builds, which must not touch the dist/ that other tests are running. */
function copyOfSources() {
  const copy = mkdtempSync(join(tmpdir(), 'bulkflow-sources-'));
  onTestFinished(() => removeFolder(copy));
  const left = ['.git', 'dist', 'node_modules'];
  for (const name of readdirSync(checkout).filter((entry) => !left.includes(entry)))
    cpSync(join(checkout, name), join(copy, name), { recursive: true });
  return copy;
}

async function packedFile(sources: string) {
  symlinkSync(join(checkout, 'node_modules'), join(sources, 'node_modules'));
  const { stdout } = await execa('npm', ['pack', '--silent'], { cwd: sources, lines: true });
  return join(sources, stdout.at(-1)!);
}

async function gitUrl(sources: string) {
  const git = execa({ cwd: sources });
  await git`git init --quiet`;
  await git`git add --all`;
  await git`git -c user.name=test -c user.email=test@localhost commit --quiet --no-gpg-sign --message sources`;
  return `git+${pathToFileURL(sources).href}`;
}

describe.each([
  ['a packed file', packedFile],
  ['a git URL', gitUrl],
])('installed from %s', (_, publish) => {
  const user = new User();
  const installed = join(user.folder, 'node_modules/bulkflow');
  const run = execa({ cwd: user.folder, env: user.env, extendEnv: false });

  test('holds what it needs to run, and no tests', { timeout: INSTALL_LIMIT_MS }, async () => {
    writeFiles(user.folder, PROJECT);
    const source = await publish(copyOfSources());
    await execa('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', source], {
      cwd: user.folder,
    });

    const nodeScripts = readdirSync(join(checkout, 'src/sandbox/node')).filter((name) =>
      name.endsWith('.sh'),
    );
    expect(readdirSync(join(installed, 'dist/sandbox/node'))).toEqual(nodeScripts);
    expect(readdirSync(join(installed, 'dist'))).toEqual(
      expect.arrayContaining(['workflows.bundle.js', 'spec.schema.json']),
    );
    expect(readdirSync(installed).filter((name) => name !== 'node_modules')).toEqual([
      'CHANGELOG.md',
      'LICENSE',
      'README.md',
      'deploy',
      'dist',
      'package.json',
    ]);
    expect(readdirSync(join(installed, 'dist'), { recursive: true }).join('\n')).not.toMatch(/\.test\./);
  });

  test('runs the starter spec', async () => {
    const bulkflow = join(user.folder, 'node_modules/.bin/bulkflow');
    await run(bulkflow, ['init']);
    await run(bulkflow, ['submit', 'bulkflow.yaml', '--wait']);
    expect(await user.counts('hello')).toMatchObject({ total: 10, succeeded: 10 });
  });

  test('serves a strict TypeScript program', async () => {
    await run(join(checkout, 'node_modules/.bin/tsc'));
    expect((await run(process.execPath, ['program.js'])).stdout).toBe('succeeded 2');
  });
});
