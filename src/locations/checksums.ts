/** Checks accepted files where they lie. */
import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { execa } from 'execa';
import pMap from 'p-map';
import { chunks } from '../model/collections.js';
import { ifExists } from '../system/files.js';
import type { Environment } from '../system/environment.js';

export interface StoredFile {
  readonly path: string;
  readonly size: number;
  readonly cksum?: string;
  readonly adler32?: string;
}

/** `unreachable` says nothing about the file. */
export type FileState = 'intact' | 'missing' | 'changed' | 'unreachable';

const FILES_PER_COMMAND = 200;
const REMOTE_CONCURRENCY = 8;
const REMOTE_LIMIT_MS = 60_000;

export class FileChecker {
  readonly #env: Environment;
  readonly #home: string;
  readonly #silentServers = new Set<string>();

  constructor(env: Environment, home: string) {
    this.#env = { XRD_CONNECTIONRETRY: '1', XRD_CONNECTIONWINDOW: '5', ...env };
    this.#home = home;
  }

  async check(files: readonly StoredFile[]): Promise<Map<StoredFile, FileState>> {
    const here = files.filter(({ path }) => path.startsWith('/'));
    const remote = files.filter(({ path }) => !path.startsWith('/'));
    const local = await pMap(chunks(here, FILES_PER_COMMAND), (some) => this.#checkHere(some), {
      concurrency: 2,
    });
    const afar = await pMap(remote, async (file) => [file, await this.#checkAfar(file)] as const, {
      concurrency: REMOTE_CONCURRENCY,
    });
    return new Map([...local.flat(), ...afar]);
  }

  async #checkHere(files: readonly StoredFile[]): Promise<(readonly [StoredFile, FileState])[]> {
    const { stdout } = await execa(
      'cksum',
      files.map(({ path }) => path),
      { reject: false, stripFinalNewline: false },
    );
    return pMap(files, async (file): Promise<[StoredFile, FileState]> => {
      if (`\n${stdout}`.includes(`\n${file.cksum} ${file.size} ${file.path}\n`)) return [file, 'intact'];
      const stats = await stat(file.path).catch(() => undefined);
      if (stats)
        return [
          file,
          stdout.includes(` ${file.path}\n`) && (file.cksum !== undefined || stats.size !== file.size)
            ? 'changed'
            : 'unreachable',
        ];
      return [file, (await this.#isMounted(file.path)) ? 'missing' : 'unreachable'];
    });
  }

  /** A file that a node staged out may lie on a file system that this machine does not see. */
  async #isMounted(path: string): Promise<boolean> {
    const [requestFolder] = /^.*[.-][\da-f]{10}(?=\/)/.exec(path) ?? [dirname(path)];
    return path.startsWith(`${this.#home}/`) || (await ifExists(stat(dirname(requestFolder)))) !== undefined;
  }

  async #checkAfar({ path, adler32 }: StoredFile): Promise<FileState> {
    const [, server, remote = ''] = /^(\w+:\/\/[^/]*)\/?(\/.*)$/.exec(path) ?? [];
    if (server === undefined || adler32 === undefined || this.#silentServers.has(server))
      return 'unreachable';
    const options = { env: this.#env, reject: false, stdin: 'ignore', timeout: REMOTE_LIMIT_MS } as const;
    const { failed, stdout, stderr } = await (/^x?roots?:/.test(server)
      ? execa('xrdfs', [server, 'query', 'checksum', remote], options)
      : execa('gfal-sum', [path, 'ADLER32'], options));
    const [, sum] = /(?:^adler32|:\/\/\S*) ([\da-f]{1,8})$/i.exec(stdout ?? '') ?? [];
    if (!failed && sum) return sum.toLowerCase().padStart(8, '0') === adler32 ? 'intact' : 'changed';
    if (/no such file/i.test(stderr ?? '')) return 'missing';
    this.#silentServers.add(server);
    return 'unreachable';
  }
}
