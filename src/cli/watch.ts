/** Keeps a request's status in view until it ends. */
import { stripVTControlCharacters } from 'node:util';
import type { Bulkflow, Status } from '../client.js';
import { leaveOnInterrupt, LOG_INTERVAL_MS } from './progress.js';
import { describeStatus } from './status-text.js';
import { print } from './terminal.js';

interface View {
  readonly intervalMs: number;
  show(text: string): void;
  close(): void;
}

const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l';
const LEAVE_SCREEN = '\x1b[?25h\x1b[?1049l';
const [HOME, CLEAR_LINE, CLEAR_BELOW] = ['\x1b[H', '\x1b[K', '\x1b[J'];

const { stdout } = process;

/** The lines that fit in the window, given that long ones wrap. */
function fitted(text: string): string[] {
  let room = (stdout.rows || Infinity) - 1;
  const heightOf = (line: string): number =>
    Math.ceil(stripVTControlCharacters(line).length / (stdout.columns || Infinity)) || 1;
  const lines = text.split('\n');
  const shown = lines.filter((line) => (room -= heightOf(line)) >= 0);
  return shown.length < lines.length ? [...shown, `(${lines.length - shown.length} more lines)`] : lines;
}

/** Draws on the terminal's second screen, so that what was on the first comes back. */
function screen(): View {
  let isOpen = false;
  return {
    intervalMs: 500,
    show(text) {
      const lines = fitted(text).map((line) => CLEAR_LINE + line);
      stdout.write((isOpen ? '' : ENTER_SCREEN) + HOME + lines.join('\n') + CLEAR_BELOW);
      isOpen = true;
    },
    close() {
      if (isOpen) stdout.write(LEAVE_SCREEN);
      isOpen = false;
    },
  };
}

const stamped = (text: string): string => `--- ${new Date().toISOString()}\n${text}\n`;

function snapshots(): View {
  return { intervalMs: LOG_INTERVAL_MS, show: (text) => stdout.write(`${stamped(text)}\n`), close() {} };
}

export async function watch(bulkflow: Bulkflow, name: string): Promise<void> {
  const canRedraw = stdout.isTTY && process.env.TERM !== 'dumb';
  const view = canRedraw ? screen() : snapshots();
  leaveOnInterrupt(name, 'watch', () => view.close());
  process.once('SIGTERM', () => {
    view.close();
    process.kill(process.pid, 'SIGTERM');
  });

  let shownAt = 0;
  function onProgress(status: Status): void {
    const isOpen = status.state === 'running' || status.state === 'paused';
    if (!isOpen || Date.now() - shownAt < view.intervalMs) return;
    shownAt = Date.now();
    view.show(describeStatus(status));
  }
  const last = describeStatus(await bulkflow.wait(name, { onProgress }).finally(() => view.close()));
  await (canRedraw ? print(last) : print(stamped(last), ''));
}
