/** The grid's conventions for finding a certificate, the authorities to trust, and a token. */
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { InputError } from '../model/errors.js';
import { setting, type Environment } from '../system/environment.js';
import { ifExists } from '../system/files.js';

/** A proxy file holds its certificate, its key and its chain, and serves as both. Read anew, since it gets renewed. */
export async function readCertificate(env: Environment): Promise<{ cert: string; key: string } | undefined> {
  const pair = (cert: string, key: string): (string | undefined)[] => [setting(env, cert), setting(env, key)];
  const defaultProxy = [`/tmp/x509up_u${process.getuid?.()}`].find((path) => existsSync(path));
  const [cert, key] =
    [
      pair('X509_HOST_CERT', 'X509_HOST_KEY'),
      pair('X509_USER_PROXY', 'X509_USER_PROXY'),
      pair('X509_USER_CERT', 'X509_USER_KEY'),
      [defaultProxy, defaultProxy],
    ].find((files) => files.every(Boolean)) ?? [];
  return cert && key ? { cert: await readFile(cert, 'utf8'), key: await readFile(key, 'utf8') } : undefined;
}

export async function readAuthorities(env: Environment): Promise<string[]> {
  const folder = setting(env, 'X509_CERT_DIR') ?? '/etc/grid-security/certificates';
  const names = ((await ifExists(readdir(folder))) ?? []).filter((name) => /\.(pem|crt|\d)$/.test(name));
  const files = [
    ...names.map((name) => join(folder, name)),
    ...[setting(env, 'NODE_EXTRA_CA_CERTS')].flatMap((file) => file ?? []),
  ];
  const texts = await Promise.all(files.map(async (file) => (await ifExists(readFile(file, 'utf8'))) ?? []));
  return [...new Set([...rootCertificates, ...texts.flat()])];
}

/** The variable itself, or the file that the variable with `_FILE` names. */
export async function readToken(env: Environment, name: string): Promise<string | undefined> {
  const file = setting(env, `${name}_FILE`);
  const token = (setting(env, name) ?? (file && (await readFile(file, 'utf8'))))?.trim();
  // The HTTP client's own complaint would quote it.
  if (token && /[^ -~]/.test(token)) throw new InputError(`${name} must be one line of ASCII text`);
  return token;
}
