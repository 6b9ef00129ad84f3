import pMap from 'p-map';
import { chunks } from '../../model/collections.js';
import { clearMarker, readInbox, readResult, type Marker } from '../../sandbox/results.js';
import { recordNews } from '../../store/attempts.js';
import type { Desk } from '../services.js';
import { accept } from './accept.js';
import { readingResults } from './account.js';

/** Enough to hide the latency of a network file system. */
const FILES = { concurrency: 16 };

/** Bounds the memory that a backlog takes. */
const RESULTS_PER_TRANSACTION = 1000;

/** Accounts for the attempts that have announced themselves. This costs the scheduler nothing. */
export function emptyInbox(desk: Desk): Promise<boolean> {
  return readingResults(desk, () => readMarkers(desk));
}

async function readMarkers(desk: Desk): Promise<boolean> {
  const { ledger, request, layout, scheduler } = desk;
  const markers = await readInbox(layout);
  const withEvent = (event: Marker['event']): Marker[] => markers.filter((marker) => marker.event === event);

  const started = withEvent('started');
  const hasEnded = new Set(withEvent('ended').map(({ job }) => job));
  await recordNews(ledger.db, request.name, {
    started: started.filter(({ job }) => !hasEnded.has(job)),
    ended: [],
  });
  await pMap(started, (marker) => clearMarker(layout, marker), FILES);

  let count = started.length;
  for (const some of chunks(withEvent('ended'), RESULTS_PER_TRANSACTION)) {
    // A marker whose result is not visible yet stays for the next round.
    const results = await pMap(some, (marker) => readResult(layout, marker, request.spec.stageOut), FILES);
    const ended = results.flatMap((result) =>
      result ? [{ ...result, site: result.site ?? scheduler.name }] : [],
    );
    await recordNews(ledger.db, request.name, { started: [], ended: await accept(desk, ended) });
    await pMap(ended, (end) => clearMarker(layout, { ...end, event: 'ended' }), FILES);
    count += ended.length;
  }
  return count > 0;
}
