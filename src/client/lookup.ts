import { didYouMean } from '../formats/suggest.js';
import { InputError } from '../model/errors.js';
import { isFinal } from '../model/states.js';
import type { Ledger } from '../store/ledger.js';
import { findRequest, listRequests, type Request } from '../store/requests.js';

export async function requestNamed({ db, home }: Ledger, name: string): Promise<Request> {
  const request = await findRequest(db, name);
  if (request) return request;
  const names = (await listRequests(db)).map((other) => other.name);
  throw new InputError(`There is no request ${name} in ${home}.${didYouMean(name, names)}`);
}

export function stillOpen(request: Request): Request {
  if (isFinal(request.state)) throw new InputError(`${request.name} has already ended as ${request.state}.`);
  return request;
}
