// One loopback server that stands in for DBS, PhEDEx, Rucio, CRIC, SiteDB, SSB and MONIT.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { createCatalogue } from './catalogue.js';
import { createCertificates } from './certificates.js';
import { createDbs } from './dbs.js';
import { createFaults } from './faults.js';
import { createPhedex } from './phedex.js';
import { send, text } from './replies.js';
import { ACCOUNT, createRucio } from './rucio.js';
import { createSiteStatus, MONIT_TOKEN } from './site-status.js';
import { createSiteTables } from './site-tables.js';

const MONIT_PATH = '/api/datasources/proxy/9475/_msearch';

/** @param {{ samples?: string, tls?: boolean }} [options] `samples` is the folder of recorded replies. */
export async function startServices({ samples, tls = false } = {}) {
  const catalogue = createCatalogue();
  const tables = createSiteTables(samples);
  const registered = { dbs: [], phedex: [], subscriptions: [], rucio: [], rules: [] };
  const addedNodes = [];
  const knownNodes = () => new Set([...tables.nodes(), ...addedNodes]);
  const rucio = createRucio(catalogue, registered, knownNodes);
  const status = createSiteStatus();
  const faults = createFaults();
  const requests = [];
  const routes = [
    {
      service: 'dbs',
      prefix: '/dbs/',
      needsCertificate: true,
      handle: createDbs(catalogue, samples, registered),
    },
    {
      service: 'phedex',
      prefix: '/phedex/',
      needsCertificate: true,
      handle: createPhedex(catalogue, samples, registered, knownNodes),
    },
    { service: 'cric', prefix: '/api/cms/site/query/', needsCertificate: true, handle: tables.cric },
    { service: 'sitedb', prefix: '/sitedb/', needsCertificate: true, handle: tables.sitedb },
    { service: 'ssb', prefix: '/dashboard/', handle: status.ssb },
    { service: 'monit', prefix: MONIT_PATH, handle: status.monit },
    { service: 'rucio', prefix: '/', handle: rucio.handle },
  ];

  async function serve(incoming, response) {
    const { method, headers, socket } = incoming;
    const url = new URL(root + incoming.url);
    const { service, needsCertificate, handle } = routes.find(({ prefix }) =>
      url.pathname.startsWith(prefix),
    );
    requests.push({ service, method, path: url.pathname, at: Date.now() });
    const sender = faults.senderFor(url);
    // A resumed TLS session counts as authorized even if it never showed a certificate.
    const trusted = !tls || (socket.authorized && Boolean(socket.getPeerCertificate().subject));
    const request = { method, url, headers, trusted, body: await readText(incoming) };
    sender(response, () =>
      needsCertificate && !trusted ? text('A trusted certificate is required', 403) : handle(request),
    );
  }

  const folder = tls && mkdtempSync(join(tmpdir(), 'bulkflow-services-'));
  const certificates = folder ? createCertificates(folder) : undefined;
  const server = certificates
    ? https.createServer({ ...certificates.server, requestCert: true, rejectUnauthorized: false })
    : http.createServer();
  server.on('request', (incoming, response) => {
    serve(incoming, response).catch((error) => send(response, text(error.stack, 500)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const root = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;

  return {
    env: {
      BULKFLOW_DBS_URL: `${root}/dbs/prod/global/DBSReader`,
      BULKFLOW_PHEDEX_URL: `${root}/phedex/datasvc/json/prod`,
      BULKFLOW_RUCIO_URL: root,
      BULKFLOW_CRIC_URL: root,
      BULKFLOW_SITEDB_URL: `${root}/sitedb/data/prod`,
      BULKFLOW_SSB_URL: `${root}/dashboard`,
      BULKFLOW_MONIT_URL: root + MONIT_PATH,
      BULKFLOW_MONIT_TOKEN: MONIT_TOKEN,
      RUCIO_ACCOUNT: ACCOUNT,
      ...certificates?.env,
    },
    addBlock: catalogue.addBlock,
    setReplicas: catalogue.setReplicas,
    expireTokens: rucio.expireTokens,
    setSiteMap: tables.setSiteMap,
    setSiteStatus: status.setSiteStatus,
    fail: faults.fail,
    heal: faults.heal,
    addNodes: (names) => void addedNodes.push(...names),
    registered,
    requests,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
      if (folder) rmSync(folder, { recursive: true, force: true });
    },
  };
}
