import pMap from 'p-map';
import { clearMarker, readInbox, readResult, type Marker } from '../../sandbox/results.js';
import { recordNews } from '../../store/attempts.js';
import type { Desk } from '../services.js';

/** Enough to hide the latency of a network file system. */
export const FILE_CONCURRENCY = 16;

/** Accounts for the attempts that have announced themselves. This costs the scheduler nothing. */
export async function emptyInbox({ ledger, request, layout, scheduler }: Desk): Promise<boolean> {
  const markers = await readInbox(layout);
  const options = { concurrency: FILE_CONCURRENCY };
  const withEvent = (event: Marker['event']): Marker[] => markers.filter((marker) => marker.event === event);

  // Where a result is not visible yet, the next query of the scheduler finds it.
  const results = await pMap(withEvent('ended'), (marker) => readResult(layout, marker), options);
  const ended = results.flatMap((result) => (result ? [{ ...result, site: scheduler.site }] : []));
  await recordNews(ledger.db, request.name, { started: withEvent('started'), ended });
  await pMap(markers, (marker) => clearMarker(layout, marker), options);
  return markers.length > 0;
}
