import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { banner, DELEGATION, parseOptions, printFramed } from '../cli.js';
import { DEFAULT_ENDPOINT, delegationFile, requireDelegationOption, requireProxy } from '../credentials.js';

export function run(args) {
  const options = parseOptions(args, DELEGATION);
  requireDelegationOption(options);
  requireProxy();
  const { endpoint = DEFAULT_ENDPOINT, delegationid = randomUUID() } = options;
  writeFileSync(delegationFile(endpoint, delegationid), '');
  printFramed(endpoint, banner('delegate-proxy'), [
    'Your proxy has been successfully delegated to the WMProxy(s):',
    endpoint,
    `with the delegation identifier: ${delegationid}`,
  ]);
}
