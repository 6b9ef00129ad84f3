import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { scratch, writeFiles } from '../../support/folders.js';
import { describeWith, gridTool } from '../../support/real-parts.js';
import { startServices } from './index.js';

const BLOCK = '/Made/Up-v1/RAW#1';

const ASK_RUCIO = `
import json, sys
from rucio.client import Client
from rucio.common.exception import DataIdentifierNotFound

client, block = Client(), sys.argv[1]
seen = {'replicas': list(client.list_dataset_replicas('cms', block, deep=True)), 'did': client.get_did('cms', block)}
try:
    client.get_did('cms', block + '0')
except DataIdentifierNotFound:
    seen['notFound'] = True
print(json.dumps(seen, default=str))
`;

describeWith("the stand-in, asked by Rucio's own client", gridTool('python3'), (python) => {
  test('takes a proxy, lists replicas and refuses an expired token', async () => {
    const services = await startServices({ tls: true });
    onTestFinished(() => services.close());
    services.addBlock({
      name: BLOCK,
      files: ['a', 'b'].map((name) => ({ name: `/store/${name}.root`, size: 10, events: 1 })),
    });
    services.setReplicas(BLOCK, ['T2_CH_CERN', { node: 'T1_US_FNAL_Disk', complete: false }]);

    const folder = scratch();
    const url = services.env.BULKFLOW_RUCIO_URL;
    // The token's path is relative because the client would expand the % in the folder's name.
    const settings = [
      `rucio_host = ${url}`,
      `auth_host = ${url}`,
      'auth_type = x509_proxy',
      'auth_token_file_path = ./token',
    ];
    writeFiles(folder, { 'rucio.cfg': ['[client]', ...settings].join('\n') });
    const options = { cwd: folder, env: { ...services.env, RUCIO_CONFIG: join(folder, 'rucio.cfg') } };
    const ask = async () =>
      JSON.parse((await promisify(execFile)(python, ['-c', ASK_RUCIO, BLOCK], options)).stdout);
    const logins = () => services.requests.filter(({ path }) => path.startsWith('/auth/')).length;

    const seen = await ask();
    expect(seen).toMatchObject({
      replicas: [
        { name: BLOCK, rse: 'T2_CH_CERN', state: 'AVAILABLE', length: 2, available_length: 2 },
        { name: BLOCK, rse: 'T1_US_FNAL_Disk', state: 'UNAVAILABLE', length: 2, available_length: 1 },
      ],
      did: { name: BLOCK, type: 'DATASET', length: 2, bytes: 20 },
      notFound: true,
    });
    await ask();
    expect(logins()).toBe(1);

    services.expireTokens();
    expect(await ask()).toEqual(seen);
    expect(logins()).toBe(2);
  });
});
