import { readFileSync, symlinkSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { KEY_HELP } from '../../src/formats/key-help.js';
import { specSchema } from '../../src/formats/spec-schema.js';
import { CAUSES } from '../../src/model/states.js';
import { writeFiles } from '../support/folders.js';
import { User } from '../support/user.js';
import { codeBlocks, follow, inProject } from './follow.js';

const user = new User();
const filesLike = (...patterns: string[]) => globSync(patterns, { cwd: inProject('') });
const textOf = (files: string[]) => files.map((file) => readFileSync(inProject(file), 'utf8')).join('\n');
const pages = filesLike('README.md', 'docs/**/*.md');
const manual = textOf(pages);
const missingFromManual = (words: readonly string[]) =>
  words.filter((word) => !new RegExp(`\\b${word}\\b`).test(manual));

test('the manual names every spec key, cause and variable', () => {
  const variables = textOf(filesLike('src/**/*.ts')).match(/(?<=')BULKFLOW_\w+(?=')/g)!;
  expect(variables.length).toBeGreaterThan(15);
  const keys = Object.keys(KEY_HELP).map((key) => key.split('.').at(-1)!);
  expect(missingFromManual([...keys, ...CAUSES, ...variables])).toEqual([]);
});

test('every command is in the reference and has help with an example, and every flag in the manual exists', async () => {
  const listed = (await user.ok('--help')).split('Commands:')[1]!.match(/(?<=^ {2})(?!help)[a-z-]+/gm)!;
  expect(listed.length).toBeGreaterThan(20);
  const help = new Map<string, string>();
  for (const command of listed) {
    help.set(command, await user.ok(command, '--help'));
    expect(help.get(command)).toMatch(new RegExp(`Example:[^]*bulkflow ${command}`));
    expect(textOf(['docs/commands.md'])).toContain(`\`${command}`);
  }
  help.set('sites', help.get('sites') + (await user.ok('sites', 'set', '--help')));
  const typed = manual.replaceAll('\\\n', '').matchAll(/(?:^|`|&& )bulkflow ([a-z-]+)([^\n`|#&]*)/gm);
  const unknown = [...typed].flatMap(([line, command, rest]) => {
    const flags = rest!.split(' -- ')[0]!.match(/--[a-z-]+/g) ?? [];
    return flags.some((flag) => !help.get(command!)?.includes(flag)) ? line : [];
  });
  expect(unknown).toEqual([]);
});

test('every spec in the manual is valid', () => {
  const blocks = pages.flatMap(codeBlocks).filter(({ language }) => language === 'yaml');
  const specs = blocks
    .map(({ text }) => parse(text, { schema: 'failsafe' }))
    .filter((value) => !/^T\d_/.test(Object.keys(value)[0]!));
  expect(specs.length).toBeGreaterThan(2);
  expect(specs.map((spec) => specSchema.safeParse(spec).error?.message).filter(Boolean)).toEqual([]);
});

test('every link in the manual leads to a file, and to a heading of it', () => {
  const broken = pages.flatMap((page) =>
    [...textOf([page]).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(page, '..', path) : page;
      if (filesLike(target).length === 0) return `${page} ${link}`;
      const headings = anchor ? textOf([target]).match(/(?<=^#+ ).*/gm)! : [];
      const isFound =
        !anchor ||
        headings.some(
          (title) =>
            title
              .toLowerCase()
              .replace(/[^\w -]/g, '')
              .replaceAll(' ', '-') === anchor,
        );
      return isFound ? [] : `${page} ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README's commands run", async () => {
  user.wrap('npm', 'exit 0');
  await follow(user, 'README.md');
  expect(await user.counts('hello')).toMatchObject({ succeeded: 10 });
});

test("the library's example runs", async () => {
  const { text } = codeBlocks('docs/commands.md').find(({ language }) => language === 'ts')!;
  writeFiles(user.folder, { 'toys.mjs': text, 'toy.sh': '#!/bin/sh\necho "$1" >toy.root' });
  mkdirSync(join(user.folder, 'node_modules'));
  symlinkSync(inProject(''), join(user.folder, 'node_modules/bulkflow'));
  const { stdout } = await execa(process.execPath, ['toys.mjs'], {
    cwd: user.folder,
    env: user.env,
    extendEnv: false,
  });
  expect(stdout.match(/toy\.root/g)).toHaveLength(100);
});
