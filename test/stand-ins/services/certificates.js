import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const AUTHORITY = ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign,digitalSignature'];

/** Makes a CA, a server certificate and a client's proxy file in `folder`. */
export function createCertificates(folder) {
  const openssl = (...args) =>
    execFileSync('openssl', args, { cwd: folder, encoding: 'utf8', stdio: 'pipe' });
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  function issue(name, issuer, extensions) {
    const command = `req -x509 -config openssl.cnf -newkey rsa:2048 -nodes -days 2 -subj /O=stand-in/CN=${name}`;
    openssl(
      ...`${command} -keyout ${name}.key -out ${name}.pem`.split(' '),
      ...(issuer ? ['-CA', `${issuer}.pem`, '-CAkey', `${issuer}.key`] : []),
      ...extensions.flatMap((extension) => ['-addext', extension]),
    );
  }

  // The system's configuration would add extensions of its own.
  writeFileSync(join(folder, 'openssl.cnf'), '[req]\ndistinguished_name=dn\n[dn]\n');
  issue('ca', null, AUTHORITY);
  issue('server', 'ca', ['subjectAltName=IP:127.0.0.1,DNS:localhost']);
  // Node cannot verify RFC 3820 proxies. An intermediate CA also makes a client send its whole chain.
  issue('user', 'ca', AUTHORITY);
  issue('proxy', 'user', ['extendedKeyUsage=clientAuth']);

  const env = { X509_USER_PROXY: join(folder, 'x509up'), X509_CERT_DIR: join(folder, 'certificates') };
  writeFileSync(env.X509_USER_PROXY, ['proxy.pem', 'proxy.key', 'user.pem'].map(read).join(''), {
    mode: 0o600,
  });
  mkdirSync(env.X509_CERT_DIR);
  const hash = openssl('x509', '-in', 'ca.pem', '-noout', '-hash').trim();
  for (const name of ['ca.pem', `${hash}.0`]) writeFileSync(join(env.X509_CERT_DIR, name), read('ca.pem'));
  return { env, server: { key: read('server.key'), cert: read('server.pem'), ca: read('ca.pem') } };
}
