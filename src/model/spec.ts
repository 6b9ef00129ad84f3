import type { BlockLimits, Subscription } from './output-blocks.js';
import type { RetryPolicy } from './retry.js';
import type { Splitting } from './splitting.js';

/** A request as it runs: checked, with every default filled in. */
export interface RequestSpec extends RetryPolicy {
  readonly name: string;
  readonly command: readonly string[];
  readonly config?: ConfigFile;
  readonly setup: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly outputs: readonly string[];
  readonly submitterPath: string;

  /** 0 with an input, whose jobs the ledger counts as they are planned. */
  readonly jobs: number;
  readonly firstRun: number;
  readonly events?: EventSplit;
  /** Of its table or grid. The rows are in the snapshot. */
  readonly columns?: readonly string[];
  readonly input?: InputSpec;
  /** Absent if jobs may run anywhere. */
  readonly sites?: SitePolicy;
  readonly priority: number;
  /** The site map, if there was one at submission. A request with `sites` has one. */
  readonly siteSources?: SiteSources;
  readonly stageOut?: StageOut;
  readonly publication?: Publication;

  /** The size the request started with. The ledger has the current one. */
  readonly bulkSize: number;
  readonly release: 'auto' | 'manual';
  readonly maxQueued: number;
  readonly jobWorkflows: 'all' | 'failed';

  /** A built-in scheduler's name, or one made from the module's path. */
  readonly scheduler: string;
  readonly schedulerModule?: string;
  readonly resources: Resources;
  /** How many jobs run, one after another, in one slot of the scheduler. */
  readonly pack: number;
  /** Whether jobs need the user's grid proxy. */
  readonly proxy: boolean;
  /** Without it, local jobs share one pool as large as the machine. */
  readonly slots?: number;

  /** Preemptions and node faults that a job may suffer before they count as failures. */
  readonly maxInterruptions: number;
  /** How far a job's memory and time may grow after it hit their limit. */
  readonly caps: Pick<Resources, 'memoryMiB' | 'timeMs'>;
  /** So many jobs must succeed before the rest are released. */
  readonly canary: number;
  readonly pauseOnFailures: boolean;
  /** How long a failing site is first left alone. 0 is never. */
  readonly sitePauseMs: number;
  readonly sandbox: SandboxSource;
  /** Of the snapshot that submissions use now, from 1. */
  readonly sandboxVersion: number;
}

/** Where the snapshot was taken from, so that it can be taken again. */
export interface SandboxSource {
  /** The folder that paths are relative to. */
  readonly directory: string;
  readonly paths: readonly string[];
  readonly exclude: readonly string[];
  readonly configFile?: string;
  readonly maxBytes: number;
}

export interface EventSplit {
  readonly total: number;
  readonly perJob: number;
  /** The totals before each `extend`. A job never reaches across one. */
  readonly earlierTotals?: readonly number[];
}

export interface ConfigFile {
  /** Where it lies in a job's working folder. */
  readonly path: string;
  /** CMSSW's old language, a CMSSW Python configuration, or anything else. */
  readonly language: 'cfg' | 'pset' | 'text';
}

/** What one job asks of the scheduler. */
export interface Resources {
  readonly memoryMiB?: number;
  readonly timeMs?: number;
  readonly cpus?: number;
  readonly gpus?: number;
  readonly queue?: string;
  readonly account?: string;
  readonly container?: string;
  /** Lines in the scheduler's own language. */
  readonly directives: readonly string[];
}

/** What some jobs ask for beyond their request's resources. */
export type ResourceChanges = Partial<Resources>;

export interface InputSpec {
  readonly dataset?: string;
  readonly pileup?: string;
  /** Whether jobs also read their files' parents. */
  readonly parents: boolean;
  readonly splitting: Splitting;
  readonly services: DataServices;
}

/** Addresses, or a catalogue file's path, as they were at submission. Plain files have none. */
export interface DataServices {
  readonly catalogue?: string;
  readonly dbs?: string;
  readonly phedex?: string;
  readonly rucio?: string;
  readonly locateBy?: 'replicas' | 'subscriptions';
}

export interface SiteSources {
  readonly cric?: string;
  readonly sitedb?: string;
  readonly file?: string;
}

export interface SitePolicy {
  readonly whitelist: readonly string[];
  readonly blacklist: readonly string[];
  /** Jobs read their input from afar, so only the lists say where they run. */
  readonly trust: boolean;
}

/** A file goes to `prefix`, its name, `suffix`. */
export interface Destination {
  readonly tool: 'cp' | 'xrdcp' | 'gfal';
  readonly prefix: string;
  readonly suffix: string;
  readonly storage?: string;
  /** The `SITE` or `SITE/SUBSITE` whose jobs use it. Without one, all do. */
  readonly place?: string;
}

export interface StageOut {
  /** In the order to try. */
  readonly destinations: readonly Destination[];
  readonly lfnBase?: string;
  /** The files go into DBS, which restricts their names. */
  readonly isForDbs?: boolean;
  readonly retryDelayMs: number;
}

export interface Publication {
  /** By output pattern. The first that matches a file decides. */
  readonly datasets: Readonly<Record<string, string>>;
  readonly catalogue: string;
  readonly services: DataServices;
  readonly group: string;
  readonly subscriptions: readonly Subscription[];
  readonly limits: BlockLimits;
}

export function usesWorkQueue(spec: RequestSpec): boolean {
  return spec.input !== undefined || spec.sites !== undefined;
}
