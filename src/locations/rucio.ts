import pMap from 'p-map';
import { z } from 'zod';
import { urlSetting } from '../formats/input-spec.js';
import type { Location } from '../model/matching.js';
import { setting, type Environment } from '../system/environment.js';
import { asError, locationOf, type ReplicaService } from './catalogue.js';
import { readToken } from './credentials.js';
import { CONCURRENCY, RejectedError, type Call, type HttpService, type Reply } from './http.js';

const replicaLine = z.object({
  rse: z.string(),
  state: z.string(),
  length: z.coerce.number().nullish(),
  available_length: z.coerce.number().nullish(),
});

function lines<Line>(schema: z.ZodType<Line>): (reply: Reply) => Line[] {
  return ({ text }) =>
    text
      .split('\n')
      .filter(Boolean)
      .map((line) => schema.parse(JSON.parse(line)));
}

export class Rucio implements ReplicaService {
  readonly scope: string;
  readonly account: string | undefined;
  readonly #url: string;
  readonly #http: HttpService;
  readonly #env: Environment;
  #token?: Promise<string>;

  constructor(url: string, http: HttpService, env: Environment) {
    this.#url = url;
    this.#http = http;
    this.#env = env;
    this.scope = setting(env, 'BULKFLOW_RUCIO_SCOPE') ?? 'cms';
    this.account = setting(env, 'RUCIO_ACCOUNT');
  }

  did(name: string): string {
    return `${this.scope}/${encodeURIComponent(name)}`;
  }

  /** Without `deep`, Rucio answers from a table that lags and is sometimes wrong. Its bulk call has no such mode. */
  async locate(blocks: readonly string[]): Promise<Map<string, Location | Error>> {
    let failure: Error | undefined;
    const locateOne = async (block: string): Promise<Location | undefined> => {
      const replicas = await this.call(`/replicas/${this.did(block)}/datasets?deep=True`, {
        read: lines(replicaLine),
      });
      // An unknown block and one without replicas give the same empty answer.
      if (replicas.length === 0 && !(await this.#exists(block))) return undefined;
      return locationOf(
        replicas.map(({ rse, state, length, available_length }) => ({
          storage: rse,
          isComplete: state === 'AVAILABLE' && available_length === length,
        })),
      );
    };
    // Once the service is found down, the other blocks are not each made to wait for it.
    const tryOne = async (block: string): Promise<[string, Location | Error][]> => {
      const found = failure ?? (await locateOne(block).catch(asError));
      if (found instanceof Error && !(found instanceof RejectedError)) failure = found;
      return found ? [[block, found]] : [];
    };
    return new Map((await pMap(blocks, tryOne, { concurrency: CONCURRENCY })).flat());
  }

  #exists(name: string): Promise<boolean> {
    return this.call(`/dids/${this.did(name)}`, { expect: [404], read: ({ status }) => status !== 404 });
  }

  /** Logs in again once if the token has expired. A missing permission is also a 401, and is no reason to. */
  async call<Result>(
    path: string,
    call: Omit<Call<Result>, 'url'>,
    mayLogIn: boolean = true,
  ): Promise<Result> {
    const token = (this.#token ??= this.#logIn());
    try {
      const headers = {
        accept: 'application/x-json-stream, application/json',
        'content-type': 'application/json',
        'x-rucio-auth-token': await token,
      };
      return await this.#http.call({ ...call, url: this.#url + path, headers });
    } catch (error) {
      const hasExpired = error instanceof RejectedError && error.message.includes('CannotAuthenticate');
      const isUnusable =
        hasExpired ||
        (await token.then(
          () => false,
          () => true,
        ));
      if (isUnusable && this.#token === token) this.#token = undefined;
      if (hasExpired && mayLogIn) return this.call(path, call, false);
      throw error;
    }
  }

  async #logIn(): Promise<string> {
    const given = await readToken(this.#env, 'BULKFLOW_RUCIO_TOKEN');
    return (
      given ??
      this.#http.call({
        url: `${urlSetting(this.#env, 'BULKFLOW_RUCIO_AUTH_URL') ?? this.#url}/auth/x509`,
        // The login refuses a client that accepts only JSON.
        headers: {
          accept: 'application/octet-stream',
          ...(this.account && { 'x-rucio-account': this.account }),
        },
        read: ({ headers }) => z.string().min(1).parse(headers.get('x-rucio-auth-token')),
      })
    );
  }
}
