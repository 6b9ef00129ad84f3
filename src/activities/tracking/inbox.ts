import pMap from 'p-map';
import { clearMarker, readInbox, readResult, type Marker } from '../../sandbox/results.js';
import { recordNews } from '../../store/attempts.js';
import type { Desk } from '../services.js';

/** Enough to hide the latency of a network file system. */
const FILES = { concurrency: 16 };

/** Accounts for the attempts that have announced themselves. This costs the scheduler nothing. */
export async function emptyInbox({ ledger, request, layout, scheduler }: Desk): Promise<boolean> {
  const markers = await readInbox(layout);
  const withEvent = (event: Marker['event']): Marker[] => markers.filter((marker) => marker.event === event);

  // A marker whose result is not visible yet stays for the next round.
  const results = await pMap(withEvent('ended'), (marker) => readResult(layout, marker), FILES);
  const ended = results.flatMap((result) =>
    result ? [{ ...result, site: result.site ?? scheduler.name, event: 'ended' as const }] : [],
  );
  const started = withEvent('started');
  await recordNews(ledger.db, request.name, { started, ended });
  await pMap([...started, ...ended], (marker) => clearMarker(layout, marker), FILES);
  return started.length + ended.length > 0;
}
