import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { range } from '../../src/model/collections.js';
import { record, sh, untilTouched } from '../support/user.js';
import type { Subject } from './contract.js';

const AWKWARD = [
  'two words',
  `"it's"`,
  '$(touch pwned)',
  '`id`; $HOME',
  'line\nbreak',
  '_PARAM_',
  '$(ProcId)',
  '%j \\',
  '',
];

interface Commands {
  readonly prepare: string;
  readonly start: string;
  readonly query: string;
}

/** Lets the real command work, and then fails the first call of each kind that matches. */
const losingFirstReply = (kind: string, pattern: string, wait = 'true') => [
  `case "$*" in ${pattern}) if mkdir "$OUTSIDE/lost-${kind}" 2>/dev/null; then`,
  `"$REAL" "$@" >/dev/null; ${wait}; echo 'Socket timed out' >&2; exit 1; fi;; esac`,
];

/** What a user can expect of a whole request on any batch system. */
export function describeRequests({ scheduler, user, leftovers }: Subject, commands: Commands) {
  describe('a request', () => {
    test('with failing jobs runs each attempt once, passes arguments and a large sandbox intact, and brings logs and outputs back', async () => {
      const lines = [
        record('once'),
        '[ $(wc -c <large) = 2000000 ] || exit 1',
        'printf "%s\\0" "$@" >args',
        'echo "oops $SECRET" >&2',
        'case {job}.{attempt} in [14].1|5.*) exit 9;; esac',
      ];
      const spec = {
        name: 'once',
        scheduler,
        command: [...sh(...lines), 'sh', ...AWKWARD],
        jobs: 6,
        bulkSize: 3,
        maxAttempts: 2,
        outputs: 'args',
        sandbox: 'large',
      };
      const files = { large: randomBytes(1.5e6).toString('base64') };
      expect((await user.run('submit', user.spec(spec, files), '--wait')).exitCode).toBe(1);

      expect(user.lines('once')).toEqual(['0.1', '1.1', '1.2', '2.1', '3.1', '4.1', '4.2', '5.1', '5.2']);
      const jobs = await user.json('jobs', 'once');
      expect(jobs.map((job) => job.attempts.map(({ exitCode }) => exitCode))).toEqual([
        [0],
        [9, 0],
        [0],
        [0],
        [9, 0],
        [9, 9],
      ]);
      expect(readFileSync(jobs[4].outputs[0].path, 'utf8').split('\0').slice(0, -1)).toEqual(AWKWARD);
      expect(await user.ok('logs', 'once', '5')).toBe('oops ');
      expect(user.tarballs('once')).toEqual([]);
      await expect.poll(leftovers).toBe(0);
    });

    test('runs nothing twice and leaves nothing when commands do their work and then fail or hang', async () => {
      const allRan =
        'until [ "$(cat "$OUTSIDE/flaky" | wc -l)" -ge 3 ]; do sleep 0.2; done 2>/dev/null; sleep 1';
      const wrappers = new Map([
        [
          commands.prepare,
          losingFirstReply(
            'prepare',
            '*--parsable*|*-terse*|*--register-only*',
            scheduler === 'glite' ? 'true' : 'sleep 60',
          ),
        ],
      ]);
      wrappers.set(commands.start, [
        ...(wrappers.get(commands.start) ?? []),
        ...losingFirstReply('start', 'release*|*HoldReasonCode*|*--start*', allRan),
      ]);
      for (const [command, lines] of wrappers) user.wrap(command, ...lines);

      await user.ok(
        'submit',
        user.spec({ name: 'flaky', scheduler, command: sh(record('flaky')), jobs: 3, bulkSize: 3 }),
        '--wait',
      );
      expect(user.lines('flaky')).toEqual(['0.1', '1.1', '2.1']);
      expect(await user.causes('flaky')).toEqual([[null], [null], [null]]);
      await expect.poll(leftovers).toBe(0);
    });

    test('waits for a scheduler that is full, and is not changed by queries that fail or come back empty', async () => {
      user.wrap(commands.prepare, 'echo "Job violates accounting/QOS policy (job submit limit)" >&2; exit 1');
      const command = sh(record('patient'), untilTouched('patient.go'));
      await user.ok(
        'submit',
        user.spec({ name: 'patient', scheduler, command, jobs: 2, bulkSize: 2, maxAttempts: 1 }),
      );
      await expect.poll(() => user.notes('patient')).toMatch(/spends no attempts.*job submit limit/);
      user.unwrap(commands.prepare);
      await expect.poll(() => user.lines('patient')).toHaveLength(2);

      user.wrap(commands.query, 'echo x >>"$OUTSIDE/asked"; exit $(($(wc -l <"$OUTSIDE/asked") > 8))');
      await expect.poll(() => user.lines('asked').length).toBeGreaterThan(9);
      expect(await user.notes('patient')).toMatch(/could not be asked/);
      expect(await user.counts('patient')).toMatchObject({ failed: 0, waiting: 0 });
      user.unwrap(commands.query);
      user.touch('patient.go');
      await user.ok('wait', 'patient');
    });

    test('packs jobs into slots, each with its own result, and retries a mass failure in few calls', async () => {
      user.wrap(commands.prepare, 'case "$*" in *--start*) ;; *) echo x >>"$OUTSIDE/calls";; esac');
      const command = sh(record('packed'), '[ {attempt} = 2 ] || [ {job} = 0 ]');
      await user.ok(
        'submit',
        user.spec({ name: 'packed', scheduler, command, jobs: 24, bulkSize: 24, pack: 8 }),
        '--wait',
      );
      expect(user.lines('packed')).toEqual(
        range(24)
          .flatMap((job) => (job ? [`${job}.1`, `${job}.2`] : '0.1'))
          .toSorted(),
      );
      expect(user.lines('calls').length).toBeLessThan(10);
    });

    test('leaves nothing in the scheduler when it is killed', async () => {
      const command = sh(record('killed'), untilTouched('never'));
      await user.ok('submit', user.spec({ name: 'killed', scheduler, command, jobs: 24, bulkSize: 12 }));
      await expect.poll(() => user.lines('killed').length).toBeGreaterThan(1);
      await user.ok('kill', 'killed');
      expect(await user.counts('killed')).toMatchObject({ killed: 24 });
      await expect.poll(leftovers, { timeout: 2000 }).toBe(0);
    });

    test('is found healthy by the doctor, who also says what is wrong', async () => {
      await user.ok('up');
      expect(await user.ok('doctor', '--scheduler', scheduler)).toMatch(
        new RegExp(`ok +scheduler ${scheduler}`),
      );
      for (const command of [commands.query, 'glite-wms-job-delegate-proxy'])
        user.wrap(command, 'echo "No route" >&2; exit 1');
      const { exitCode, stdout } = await user.run('doctor', '--scheduler', scheduler);
      expect({ exitCode, stdout }).toEqual({
        exitCode: 3,
        stdout: expect.stringMatching(/FAIL +scheduler.*No route/),
      });
    });
  });
}

/** The worker's environment in these tests. */
export const IMPATIENT = {
  BULKFLOW_QUERY_INTERVAL: '700ms',
  BULKFLOW_COMMAND_TIMEOUT: '8s',
  BULKFLOW_FILE_DELAY: '1s',
  BULKFLOW_HOLD_LIMIT: '4s',
  SECRET: 'of the worker',
};

/** Three files, of which the second is at both sites, and the site map for them. */
export const AT_SITES = {
  spec: { input: { catalogue: 'files.csv' }, siteMap: 'sites.yaml', jobs: undefined, bulkSize: 5 },
  files: {
    'files.csv': 'file,storages\n/store/n,North_Disk\n/store/ns,South_Disk North_Disk\n/store/s,South_Disk\n',
    'sites.yaml': [
      'T2_XX_North: {storages: North_Disk, partition: north, hosts: se.north.example.org}',
      'T2_XX_South: {storages: South_Disk, partition: south, hosts: se.south.example.org}',
    ].join('\n'),
  },
};
