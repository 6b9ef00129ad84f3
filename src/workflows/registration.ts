import { watches } from './steps.js';

/** Tells the catalogues of a request's outputs. An outage only delays it: the ledger knows what each block still lacks. */
export async function RegistrationWorkflow(request: string): Promise<void> {
  await watches.registerOutputs(request);
}
