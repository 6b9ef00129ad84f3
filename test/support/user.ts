import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { execa } from 'execa';
import { afterAll, expect, onTestFinished } from 'vitest';
import which from 'which';
import { builtFile } from '../../src/system/files.js';
import { quote } from '../../src/system/shell.js';
import { findFiles, newFolder, removeFolder, writeFiles, type Files } from './folders.js';

/** Someone with a folder and a home of their own, who runs the built command line. */
export class User {
  readonly folder = newFolder();
  readonly home = join(this.folder, 'home');
  readonly env: Record<string, string | undefined>;
  readonly #ownPath: string;
  #temporal?: Client;

  constructor(env: Record<string, string | undefined> = {}) {
    const { PATH, BULKFLOW_TEMPORAL_BIN } = process.env;
    this.env = { PATH, BULKFLOW_TEMPORAL_BIN, BULKFLOW_HOME: this.home, ...env };
    this.#ownPath = this.env.PATH!;
    this.env.PATH = `${join(this.folder, 'wrappers')}:${this.#ownPath}`;
    mkdirSync(join(this.folder, 'wrappers'));
    afterAll(() => this.leave());
  }

  async leave() {
    await this.#temporal?.connection.close();
    await this.run('down');
    removeFolder(this.folder);
  }

  run(...args: string[]) {
    const options = { cwd: this.folder, env: this.env, extendEnv: false, reject: false } as const;
    return execa(process.execPath, [builtFile('cli/main.js'), ...args], options);
  }

  async ok(...args: string[]) {
    const { exitCode, stdout, stderr } = await this.run(...args);
    expect(exitCode, stderr).toBe(0);
    return stdout;
  }

  async json(...args: string[]) {
    return JSON.parse(await this.ok(...args, '--json'));
  }

  /** Writes the spec, in which jobs find this user's folder as $OUTSIDE, and gives its file name. */
  spec(spec: { name: string; env?: object } & Record<string, unknown>, files: Files = {}) {
    const whole = { retryDelay: 0, ...spec, env: { OUTSIDE: this.folder, ...spec.env } };
    writeFiles(this.folder, { ...files, [`${spec.name}.json`]: JSON.stringify(whole) });
    return `${spec.name}.json`;
  }

  counts = async (name: string) => (await this.json('status', name)).counts;

  /** The lines that jobs appended to a file in $OUTSIDE, sorted. */
  lines(file: string) {
    const path = join(this.folder, file);
    return existsSync(path) ? readFileSync(path, 'utf8').trimEnd().split('\n').toSorted() : [];
  }

  touch(file: string) {
    writeFileSync(join(this.folder, file), '');
  }

  /** Puts a script in front of a command. It finds the real one as $REAL, and this user's folder as $OUTSIDE. */
  wrap(command: string, ...lines: string[]) {
    const real = which.sync(command, { path: this.#ownPath, nothrow: true }) ?? 'false';
    const script = [
      '#!/bin/sh',
      `REAL=${quote(real)} OUTSIDE=${quote(this.folder)}`,
      ...lines,
      'exec "$REAL" "$@"',
      '',
    ];
    writeFiles(this.folder, { [`new-${command}`]: script.join('\n') });
    renameSync(join(this.folder, `new-${command}`), join(this.folder, 'wrappers', command));
    onTestFinished(() => this.unwrap(command));
  }

  unwrap(command: string) {
    rmSync(join(this.folder, 'wrappers', command), { force: true });
  }

  notes = async (name: string) => (await this.json('status', name)).notes.join('\n');

  /** For each job, its attempts' causes. */
  causes = async (name: string) =>
    (await this.json('jobs', name)).map((job) => job.attempts.map(({ cause }) => cause));

  services() {
    return JSON.parse(readFileSync(join(this.home, 'services', `${hostname()}.json`), 'utf8'));
  }

  tarballs(name: string) {
    return findFiles(this.home, /^bulk.*\.tar\.gz$/).filter((path) => path.includes(`/${name}.`));
  }

  async temporal() {
    this.#temporal ??= new Client({
      connection: Connection.lazy({ address: (await this.json('up')).temporalAddress }),
    });
    return this.#temporal;
  }
}

/** A shell line that blocks until the user touches the file, or the test is over. */
export const untilTouched = (file: string) =>
  `while [ ! -e "$OUTSIDE/${file}" ] && [ -d "$OUTSIDE" ]; do sleep 0.1; done`;

/** A shell line with which an attempt puts itself on record. */
export const record = (file: string) => `echo {job}.{attempt} >>"$OUTSIDE/${file}"`;

export const sh = (...lines: string[]) => ['sh', '-c', lines.join('; ')];
