// The old SSB feed and MONIT, which replaced it. Every reply is made up from the reference.
import { json, text } from './replies.js';

export const MONIT_TOKEN = 'stand-in-monit-token';

const SSB_COLUMNS = new Map([
  ['237', ({ status }) => status !== undefined && { Status: status, Value: null }],
  ['160', ({ cpuSlots }) => cpuSlots !== undefined && { Status: String(cpuSlots), Value: cpuSlots }],
]);
const MONIT_METRICS = new Map([
  ['sts15min', ({ status }) => status !== undefined && { prod_status: status }],
  [
    'scap15min',
    ({ cpuSlots }) => cpuSlots !== undefined && { core_cpu_intensive: cpuSlots, core_io_intensive: cpuSlots },
  ],
]);

export function createSiteStatus() {
  const sites = new Map();
  const rows = (nameKey, fieldsOf) =>
    [...sites]
      .filter(([, state]) => fieldsOf(state))
      .map(([site, state]) => ({ [nameKey]: site, ...fieldsOf(state) }));

  function ssb({ url }) {
    if (url.pathname !== '/dashboard/request.py/getplotdata') return text('Not Found', 404);
    const column = SSB_COLUMNS.get(url.searchParams.get('columnid'));
    return json({ csvdata: column ? rows('VOName', column) : [] });
  }

  function search(query) {
    const metric = MONIT_METRICS.get(/sts15min|scap15min/.exec(query)?.[0]);
    const hits = (metric ? rows('name', metric) : []).map((data) => ({
      _source: { data },
      sort: [Date.now()],
    }));
    return { status: 200, hits: { hits } };
  }

  function monit({ method, headers, body }) {
    if (headers.authorization !== `Bearer ${MONIT_TOKEN}`) return json({ message: 'Invalid API key' }, 401);
    const lines = body.split('\n');
    if (method !== 'POST' || lines.pop() !== '' || !lines.length || lines.length % 2) {
      return json({ error: 'POST pairs of lines, each ended by a newline', status: 400 }, 400);
    }
    return json({ responses: lines.filter((_, index) => index % 2).map(search) });
  }

  return { ssb, monit, setSiteStatus: (site, state) => void sites.set(site, state) };
}
