import { json, send, text } from './replies.js';
import { refuse } from './rucio-writer.js';

function firstHalf(body) {
  const bytes = Buffer.from(body);
  return bytes.subarray(0, bytes.length >> 1);
}

const unavailable = (response) => send(response, text('Service Unavailable', 503));

/** With these the service never sees the call. With the others it does the work, and the reply suffers. */
const OUTAGES = new Set(['error', 'error-200', 'rule-locked']);

const SENDERS = {
  error: unavailable,
  'lost-reply': unavailable,
  'error-200': (response) => send(response, json({ error: 'Database unavailable' }, 200, 'text/javascript')),
  'rule-locked': (response) =>
    send(response, refuse(409, 'ReplicationRuleCreationTemporaryFailed', 'Try later')),
  'cut-off': (response, { status, headers, body }) => {
    response.writeHead(status, headers).flushHeaders();
    response.write(firstHalf(body), () => response.destroy());
  },
  'cut-off-cleanly': (response, reply) => send(response, { ...reply, body: firstHalf(reply.body) }),
  empty: (response) => send(response, text('')),
  hang: () => {},
};

export function createFaults() {
  let faults = [];
  return {
    fail(pattern, kind, times = 1) {
      if (!Object.hasOwn(SENDERS, kind)) throw new Error(`Unknown kind of fault: ${kind}`);
      faults.push({ pattern, kind, times });
    },
    heal() {
      faults = [];
    },
    /** Uses up one matching fault. The query is tried too, as only it tells some calls apart. */
    senderFor({ pathname, search }) {
      const matches = (pattern) => [pathname, pathname + search].some((path) => path.search(pattern) >= 0);
      const fault = faults.find(({ pattern, times }) => times > 0 && matches(pattern));
      if (!fault) return (response, work) => send(response, work());
      fault.times -= 1;
      return (response, work) => SENDERS[fault.kind](response, OUTAGES.has(fault.kind) ? undefined : work());
    },
  };
}
