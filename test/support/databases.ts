import { createConnection } from 'mysql2/promise';
import { describe } from 'vitest';
import { randomKey } from '../../src/system/files.js';
import { describeWith, mysqlUrl } from './real-parts.js';

/** Makes an empty database, and gives its URL and a way to drop it. */
export async function newMysqlDatabase(server: string) {
  const name = `bulkflow_test_${randomKey()}`;
  async function run(statement) {
    const connection = await createConnection({ uri: server, allowPublicKeyRetrieval: true });
    await connection.query(statement).finally(() => connection.end());
  }
  await run(`create database ${name}`);
  return { url: new URL(name, server).href, drop: () => run(`drop database ${name}`) };
}

type NewDatabase = () => Promise<{ url?: string; drop(): Promise<void> }>;

export function describeOnBothEngines(suite: (newDatabase: NewDatabase) => void) {
  describe('on SQLite', () => suite(async () => ({ drop: async () => undefined })));
  describeWith('on MySQL', mysqlUrl, (server) => suite(() => newMysqlDatabase(server)));
}
