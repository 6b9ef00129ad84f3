// Takes the recording machine out of a recording.
import { readFile, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Sqlite from 'libsql';
import { create } from 'tar';
import { glob } from 'tinyglobby';

const HOST = 'recorder';
const project = fileURLToPath(new URL('../..', import.meta.url));
const ownHost = new RegExp(`(?<![A-Za-z0-9])${hostname().replaceAll('.', '\\.')}(?![A-Za-z0-9])`, 'g');

function refuseTraces(text, place) {
  if (text.includes(project) || (hostname() !== HOST && text.search(ownHost) >= 0))
    throw new Error(`${place} still holds this machine's name or the project's path`);
}

/** Gives one event a line. */
export function scrubHistory(json) {
  const { events } = JSON.parse(json, (key, value) => {
    if (typeof value !== 'string') return value;
    if (key === 'stackTrace') return '';
    const isPayload = key === 'data';
    const kept = isPayload ? value : value.replace(ownHost, HOST);
    refuseTraces(isPayload ? Buffer.from(kept, 'base64').toString() : kept, `A history's ${key}`);
    return kept;
  });
  return `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
}

/** An archive keeps the empty folders and the modes that git would lose. */
export async function packHome(home, archive) {
  const ledger = new Sqlite(join(home, 'ledger.db'));
  ledger.exec(`
    delete from bf_Worker;
    update js_JobInstance set Host = '${HOST}' where Host is not null;
    vacuum;
    pragma wal_checkpoint(truncate)`);
  for (const { name } of ledger.prepare("select name from sqlite_master where type = 'table'").all())
    refuseTraces(JSON.stringify(ledger.prepare(`select * from ${name}`).all()), `The table ${name}`);
  ledger.close();

  const folders = ['requests', 'local/queue'];
  for (const file of await glob(folders, { cwd: home, absolute: true, dot: true, ignore: ['**/*.gz'] })) {
    const text = (await readFile(file, 'latin1')).replace(ownHost, HOST);
    refuseTraces(text, file);
    await writeFile(file, text, 'latin1');
  }
  create({ sync: true, cwd: home, file: archive, gzip: true, portable: true }, ['ledger.db', ...folders]);
}
