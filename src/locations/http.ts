/** One service over HTTP: credentials, deadlines, retries, and its limits on concurrency and rate. */
import pLimit from 'p-limit';
import pRetry from 'p-retry';
import pThrottle from 'p-throttle';
import { Agent, fetch, type Headers } from 'undici';
import { z } from 'zod';
import { durationSetting } from '../formats/spec-fields.js';
import { codeOf, messageOf, UnavailableError } from '../model/errors.js';
import type { Environment } from '../system/environment.js';
import { withoutSecrets } from '../system/secrets.js';
import { readAuthorities, readCertificate, readToken } from './credentials.js';

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

export interface Call<Result> {
  readonly url: string;
  /** Otherwise a call with a body is a POST, and one without a GET. */
  readonly method?: 'PUT';
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | URLSearchParams;
  /** Statuses of 400 and above that are answers, for `read` to handle. */
  readonly expect?: readonly number[];
  /** For a write that would take effect twice if it were repeated. */
  readonly singleTry?: boolean;
  /** Checks the reply. If it throws, the reply was damaged, and the call is repeated. */
  readonly read: (reply: Reply) => Result;
}

/** The service understood, and said no. Asking again at once cannot help. */
export class RejectedError extends UnavailableError {}

export const CONCURRENCY = 8;
/** DBS refuses more than 100 a second. A short window keeps a burst under that too. */
const RATE = { limit: 19, interval: 200 };
const RETRIES = { retries: 3, minTimeout: 250, factor: 3, randomize: true };
const QUOTE_LENGTH = 300;
/** The largest replies list a block's files, at under a kilobyte a file. */
const MAX_REPLY_MIB = 256;
const LIMITS = { maxResponseSize: MAX_REPLY_MIB * 2 ** 20 };
const plainAgent = new Agent(LIMITS);

export class HttpService {
  readonly #name: string;
  readonly #env: Environment;
  readonly #timeoutMs: number;
  readonly #limit = pLimit(CONCURRENCY);
  readonly #takeTurn = pThrottle(RATE)(() => Promise.resolve());
  #tls?: { readonly cert?: string; readonly agent: Promise<Agent> };

  constructor(name: string, env: Environment) {
    this.#name = name;
    this.#env = env;
    this.#timeoutMs = durationSetting(env, 'BULKFLOW_HTTP_TIMEOUT', '1m');
  }

  async call<Result>(call: Call<Result>): Promise<Result> {
    try {
      const shouldRetry = ({ error }: { error: Error }): boolean =>
        !call.singleTry && !(error instanceof RejectedError);
      return await pRetry(() => this.#limit(() => this.#once(call)), { ...RETRIES, shouldRetry });
    } catch (error) {
      const Kind = error instanceof RejectedError ? RejectedError : UnavailableError;
      throw new Kind(`${this.#name} at ${new URL(call.url).host}: ${messageOf(error)}`);
    }
  }

  async #once<Result>({ url, method, headers, body, expect = [], read }: Call<Result>): Promise<Result> {
    // The client refuses these too, but quotes the address, and a token may stand as the user.
    if (new URL(url).username !== '')
      throw new RejectedError('its address must not hold a user or a password');
    await this.#takeTurn();
    try {
      const isSecure = url.startsWith('https:');
      const token = isSecure ? await readToken(this.#env, 'BEARER_TOKEN') : undefined;
      const response = await fetch(url, {
        method: method ?? (body === undefined ? 'GET' : 'POST'),
        headers: {
          accept: 'application/json',
          ...(token && { authorization: `Bearer ${token}` }),
          ...headers,
        },
        body,
        dispatcher: isSecure ? await this.#agent() : plainAgent,
        // A redirect could carry a token to another host.
        redirect: 'manual',
        signal: AbortSignal.timeout(this.#timeoutMs),
      });
      const reply = { status: response.status, headers: response.headers, text: await response.text() };
      if (response.ok || expect.includes(reply.status)) return read(reply);
      const Kind =
        reply.status >= 500 || reply.status === 408 || reply.status === 429 ? Error : RejectedError;
      const sent = [
        token,
        headers?.['authorization']?.replace(/^Bearer /, ''),
        headers?.['x-rucio-auth-token'],
      ];
      throw new Kind(
        `status ${reply.status} ${withoutSecrets(reply.text, sent).replace(/\s+/g, ' ').slice(0, QUOTE_LENGTH)}`,
      );
    } catch (error) {
      if (error instanceof TypeError && codeOf(error.cause) === 'UND_ERR_RES_EXCEEDED_MAX_SIZE')
        throw new RejectedError(`the reply is larger than ${MAX_REPLY_MIB} MiB`);
      throw error instanceof RejectedError ? error : new Error(describe(error));
    }
  }

  async #agent(): Promise<Agent> {
    const certificate = await readCertificate(this.#env);
    if (!this.#tls || this.#tls.cert !== certificate?.cert) {
      const agent = readAuthorities(this.#env).then(
        (ca) => new Agent({ ...LIMITS, connect: { ...certificate, ca } }),
      );
      this.#tls = { cert: certificate?.cert, agent };
    }
    return this.#tls.agent;
  }
}

function describe(error: unknown): string {
  if (error instanceof z.ZodError)
    return `unexpected reply: ${z.prettifyError(error).replace(/\s+/g, ' ').slice(0, QUOTE_LENGTH)}`;
  if (error instanceof SyntaxError) return 'the reply is empty, cut off or not JSON';
  return messageOf(error instanceof TypeError && error.cause ? error.cause : error);
}

/** A write may fail after doing its work, so an error counts only if the work is still not there. */
export async function writeUnlessDone(
  isDone: () => Promise<boolean>,
  write: () => Promise<unknown>,
): Promise<void> {
  if (await isDone()) return;
  try {
    await write();
  } catch (error) {
    if (!(await isDone().catch(() => false))) throw error;
  }
}

export function json<Shape>(schema: z.ZodType<Shape>): (reply: Reply) => Shape {
  return ({ text }) => schema.parse(JSON.parse(text));
}

export function withQuery(url: string, query: Readonly<Record<string, string>>): string {
  return `${url}?${new URLSearchParams(query).toString()}`;
}
