// The requests of a recording. Only `finished` and `in-flight` stay in its home.
const sh = (...lines) => ['sh', '-c', lines.join('; ')];
const failOn = (...attempts) =>
  `case {job}.{attempt} in ${attempts.join('|')}) echo broken >&2; exit 7;; esac`;
const waitFor = (file) => `while [ ! -e "$OUTSIDE/${file}" ] && [ -d "$OUTSIDE" ]; do sleep 0.2; done`;

/** The random number shows whether an attempt ran again. */
const WRITE_OUTPUT = 'echo {job}.{attempt} $(cat note.txt) $(od -An -N4 -tu4 /dev/urandom) >out.txt';

export const FILES = { 'note.txt': 'sandbox\n', 'files.csv': 'file,events\n/store/a.root,5\n' };

export const SPECS = [
  {
    name: 'finished',
    command: sh(failOn('1.1', '2.1', '2.2'), WRITE_OUTPUT),
    jobs: 3,
    bulkSize: 3,
    maxAttempts: 2,
  },
  {
    name: 'in-flight',
    command: sh(`case {job}.{attempt} in 2.1|3.1) ${waitFor('gate')};; esac`, failOn('3.1'), WRITE_OUTPUT),
    jobs: 8,
    bulkSize: 4,
    maxQueued: 4,
  },
  {
    name: 'steered',
    command: sh(failOn('2.1'), WRITE_OUTPUT),
    jobs: 4,
    release: 'manual',
    jobWorkflows: 'failed',
  },
  { name: 'cancelled', command: sh(waitFor('never')), jobs: 6, bulkSize: 2 },
  {
    name: 'published',
    command: sh(WRITE_OUTPUT),
    input: { catalogue: 'files.csv' },
    publish: { dataset: '/Toy/v1/GEN', catalogue: 'published.csv' },
  },
].map((spec) => ({ sandbox: 'note.txt', outputs: 'out.txt', retryDelay: 0, slots: 16, ...spec }));
