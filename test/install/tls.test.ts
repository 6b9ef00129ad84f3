import { once } from 'node:events';
import { connect, createSecureServer, type Http2Session } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { createCertificates } from '../stand-ins/services/certificates.js';
import { User } from '../support/user.js';

const KEY = 'the-right-key';
const [PERMISSION_DENIED, UNAUTHENTICATED] = [7, 16];

const [provider, user] = [new User(), new User()];
const served = new Set<string>();
const sessions: Http2Session[] = [];
let settings: Record<string, string>;
let hidesOperator = false;
let proxy: ReturnType<typeof createSecureServer>;

/** Ends TLS, demands the key, and passes gRPC calls on. */
function startProxy(address: string) {
  const temporal = connect(`http://${address}`).on('error', () => undefined);
  sessions.push(temporal);
  return createSecureServer(createCertificates(provider.folder).server)
    .on('session', (session) => sessions.push(session))
    .on('stream', (call, headers) => {
      call.on('error', () => undefined);
      const path = headers[':path']!;
      const refuse = (status: number, message: string) =>
        call.respond(
          { 'content-type': 'application/grpc', 'grpc-status': status, 'grpc-message': message },
          { endStream: true },
        );
      if (headers.authorization !== `Bearer ${KEY}`)
        return refuse(UNAUTHENTICATED, `Refused ${headers.authorization}`);
      if (hidesOperator && path.includes('OperatorService')) return refuse(PERMISSION_DENIED, 'Not allowed');

      served.add(path.split('/').at(-1)!);
      const onward = temporal.request({ ...headers, ':scheme': 'http' }).on('error', () => call.close());
      let trailers = {};
      call.on('close', () => onward.close()).on('wantTrailers', () => call.sendTrailers(trailers));
      onward.on('trailers', (received) => (trailers = received));
      onward.on('response', (response) => {
        if (call.closed) return;
        if ('grpc-status' in response) return call.respond(response, { endStream: true });
        call.respond(response, { waitForTrailers: true });
        onward.pipe(call);
      });
      call.pipe(onward);
    })
    .listen(0, '127.0.0.1');
}

beforeAll(async () => {
  proxy = startProxy((await provider.json('up')).temporalAddress);
  await once(proxy, 'listening');
  settings = {
    TEMPORAL_ADDRESS: `127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    TEMPORAL_NAMESPACE: 'default',
    TEMPORAL_API_KEY: KEY,
    TEMPORAL_TLS_SERVER_NAME: 'localhost',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(provider.folder, 'ca.pem'),
  };
});

beforeEach(() => {
  hidesOperator = false;
  Object.assign(user.env, settings);
});

afterAll(async () => {
  await user.run('down');
  proxy.close();
  for (const session of sessions) session.destroy();
});

const SUBMIT = ['submit', '--name', 'secure', '--jobs', '1', '--wait', '--', 'true'];

test.each([
  ['submit', 'a-wrong-key', SUBMIT],
  ['worker', 'a-wrong-key', ['worker']],
  ['worker', 'a-wrong-key\n', ['worker']],
])('%s with the key %j exits 3 without showing it', async (_, key, args) => {
  user.env.TEMPORAL_API_KEY = key;
  const { exitCode, stdout, stderr } = await user.run(...args);
  expect(exitCode).toBe(3);
  expect(stderr).toContain('Temporal at 127.0.0.1');
  expect(stdout + stderr).not.toContain('a-wrong-key');
});

test('a server from an unknown authority is refused', async () => {
  delete user.env.TEMPORAL_TLS_SERVER_CA_CERT_PATH;
  expect((await user.run('up')).exitCode).toBe(3);
});

test('a missing certificate file is bad input', async () => {
  user.env.TEMPORAL_TLS_SERVER_CA_CERT_PATH = join(user.folder, 'missing.pem');
  expect(await user.run('up')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('missing.pem') });
});

test('the client and the worker run a request with TLS and the key', async () => {
  await user.ok(...SUBMIT);
  expect([...served]).toEqual(expect.arrayContaining(['StartWorkflowExecution', 'PollWorkflowTaskQueue']));
});

test('without the operator service, the search attributes must be there already', async () => {
  hidesOperator = true;
  await user.ok('up');

  const { workflowService } = await provider.temporal();
  const namespace = 'bare';
  await workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
  });
  user.env.TEMPORAL_NAMESPACE = namespace;
  await expect
    .poll(async () => (await user.run('up')).stderr, { timeout: 20_000 })
    .toMatch(/search attribute/);
});
