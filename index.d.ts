import type {
  BudgetEvent,
  CleanupReport,
  Diagnostic,
  Emission,
  EngineOptions,
  Report,
  ReportKey,
  RetentionOptions,
  Snapshot,
  Summary,
  Warning,
} from './lib/engine.js'

// The types that a program usually needs. For a nested field's type, index by its key: `Summary['health']`.
export type {
  AgentRow,
  BudgetEvent,
  BuildSnapshot,
  CleanupReport,
  Diagnostic,
  Emission,
  Metrics,
  Report,
  SessionRow,
  Snapshot,
  Summary,
  Warning,
} from './lib/engine.js'

// Declared here so that the types need neither Node's own nor a particular `lib`.
declare global {
  interface SymbolConstructor {
    readonly asyncDispose: unique symbol
  }
}

/** An `AbortSignal`. Aborting stops the work, and the call or the `for await` loop throws `signal.reason`. */
interface Signal {
  readonly aborted: boolean
  readonly reason: unknown
}

/** The path of a log or an archive, or its `file:` URL. */
type LogPath = string | { readonly href: string; readonly protocol: string }

export interface ObserverOptions extends EngineOptions {
  /** `false` loads nothing and writes nothing. Default: on, unless `SQUAD_OBSERVE=0`. */
  enabled?: boolean
  /** Throw if the binary can't load, rather than warn and observe nothing. */
  strict?: boolean
  /** Show the live table. Default: off. */
  display?: boolean | DisplayOptions
}

export interface DisplayOptions {
  /** Default: `process.stderr`. */
  stream?: DisplayStream
}

/** A writable stream. A terminal gets the table; anything else gets a line for each change. */
interface DisplayStream {
  write(text: string, done?: (error?: Error | null) => void): unknown
  isTTY?: boolean
  columns?: number
  rows?: number
}

/** What each kind of listener is given. */
export interface ObserverEvents {
  /** Sent at most every 250 ms. Some snapshots may be skipped, but never the last. */
  snapshot: Snapshot
  /** Sent when one is raised, and again with `clearedAt` when it clears, unless a new one replaces it. */
  diagnostic: Diagnostic
  /** Sent once for each level that a limit reaches: `warning`, `exceeded` or `unknown`. */
  budget: BudgetEvent
  /** Every emission, whether you published it or the observer derived it, in the order of the log. */
  emission: Emission
  warning: Warning
}

type Filled = 'id' | 'timestamp' | 'buildId'
type Unfilled<Each> = Each extends Emission ? Omit<Each, Filled> & Partial<Pick<Each, Filled>> : never

/** An emission as it is published: `id`, `timestamp` and `buildId` may be left out. */
export type EmissionInput = Unfilled<Emission>

/** An event of the Copilot SDK. */
interface SessionEvent {
  type: string
  id?: string
  timestamp?: string
  parentId?: string | null
  agentId?: string
  ephemeral?: boolean
  data?: unknown
}

/** A message of the Claude Agent SDK, which names its own session. */
interface AgentMessage {
  type: string
  session_id?: string | undefined
  // Only `any` lets the SDKs' interfaces, which have no index signature, be assigned to these types.
  [field: string]: any
}

/** A Message of the Anthropic API, or a turn of a request. */
interface ApiMessage {
  role: string
  content: unknown
  [field: string]: any
}

/** An event of one of the Anthropic API's streams. */
interface ApiStreamEvent {
  type: `message_${string}` | `content_block_${string}`
  [field: string]: any
}

/** The Claude Agent SDK's `query`, whose options also take the `agentName` that tables and logs will show. */
export type ObservedQuery<Params, Query> = (params: Params & { options?: { agentName?: string } }) => Query

/** Adds `agentName` to the config that is a method's first argument. */
type Named<Args extends unknown[]> = Args extends [config: infer Config, ...rest: infer Rest]
  ? [config: Config & { agentName?: string }, ...rest: Rest]
  : Args extends [config?: infer Config, ...rest: infer Rest]
    ? [config?: Config & { agentName?: string }, ...rest: Rest]
    : Args

/** The client, whose session configs also take the `agentName` that tables and logs will show. */
export type ObservedClient<Client> = (Client extends { createSession(...args: infer Args): infer Result }
  ? { createSession(...args: Named<Args>): Result }
  : unknown) &
  (Client extends { resumeSession(id: string, ...args: infer Args): infer Result }
    ? { resumeSession(id: string, ...args: Named<Args>): Result }
    : unknown) &
  Client

export interface Observer {
  /** False if it was disabled, or its binary could not load. Its methods can still be called. */
  readonly enabled: boolean
  /** Returns a wrapped client. Each session that it creates or resumes is observed from its first event. */
  wrap<Client extends { createSession(...args: never[]): unknown }>(client: Client): ObservedClient<Client>
  /** Returns a wrapped `query` of the Claude Agent SDK. `agentName` is for queries that name none. Default: `claude`. */
  wrap<Params extends { prompt: unknown }, Query extends AsyncIterable<unknown>>(
    query: (params: Params) => Query,
    agentName?: string,
  ): ObservedQuery<Params, Query>
  /** Returns a wrapped Anthropic client, whose calls for messages are observed as `agentName`. Default: `claude`. */
  wrap<Client extends { messages: { create(...args: never[]): unknown } }>(
    client: Client,
    agentName?: string,
  ): Client
  /** Observes a session that exists already. Returns a function that detaches. */
  attach(session: { readonly sessionId: string; on: Function }, agentName?: string): () => void
  /** Records one event. It copies the event before it returns, and never throws. */
  record(agentName: string, sessionId: string, event: SessionEvent | ApiMessage | ApiStreamEvent): void
  /** Records one message of the Claude Agent SDK. Without a `sessionId`, the message's own is used. */
  record(agentName: string, sessionId: string | null | undefined, message: AgentMessage): void
  /** Publishes a build's emission. It never throws: an invalid one gives a `warning` that names the field. */
  publish(emission: EmissionInput): void
  on<Name extends keyof ObserverEvents>(name: Name, listener: (value: ObserverEvents[Name]) => unknown): this
  off<Name extends keyof ObserverEvents>(name: Name, listener: (value: ObserverEvents[Name]) => unknown): this
  /** The latest snapshot, up to 250 ms old unless `flush()` was awaited. */
  snapshot(): Snapshot
  /** Resolves once all that was recorded is in the log and in `snapshot()`. */
  flush(): Promise<void>
  /** Ends this batch and opens the next; sessions stay attached. Resolves to the summary of the one that ended. */
  startBatch(id?: string): Promise<Summary>
  /** Ends the batch and writes its summary. Further calls give the same summary. */
  close(): Promise<Summary>
  [Symbol.asyncDispose](): Promise<void>
}

/** Starts observing. Throws a `TypeError` that names a bad option. */
export function createObserver(options?: ObserverOptions): Observer

/** One line of a log: an event with its agent and session, or one of the observer's own records. */
export interface LogRecord extends SessionEvent {
  /**
   * When it was received, in milliseconds since the epoch.
   * The Copilot runtime's own logs have no `ts`, `agent` or `session`.
   */
  ts?: number
  agent?: string
  session?: string
  /** Facts that the observer took from the event before it trimmed the text, such as a call's price. */
  observe?: unknown
}

export interface ReplayOptions {
  /** How many times as fast; `Infinity` never waits. Default: 1. */
  speed?: number
  /** Longer pauses in the log are shortened to this: milliseconds, or a time such as `'2s'`. */
  maxGap?: number | string
  /** Only this agent's records, its sub-agents' included. */
  agent?: string
  signal?: Signal
  /** Gets a snapshot of the records yielded so far: every 250 ms, also during pauses, and at the end. */
  onSnapshot?: (snapshot: Snapshot) => unknown
}

/** Yields a log's records, redacted, in their original order and at their original pace. */
export function replay(log: LogPath, options?: ReplayOptions): AsyncGenerator<LogRecord, void, void>

/** Gives the summary of a log or an archive, even a damaged one. It works off the JS thread. */
export function summarize(log: LogPath): Promise<Summary>

export interface ReportOptions {
  /** The log folder. Default: `logs` in the team's `.squad` folder. */
  dir?: string
  /** Add the Copilot CLI's own sessions in this repository. */
  copilot?: boolean
  /** Add Claude Code's own sessions in this repository. */
  claude?: boolean
  /** Take those sessions from every repository. */
  all?: boolean
  /** What the rows are by. Default: `day`. */
  by?: ReportKey | ReadonlyArray<ReportKey>
  /** An age such as `7d`, or a local day such as `2026-11-02`, which is included. */
  since?: string
  until?: string
  /** Set the period beside the one before it. Without `since`, the period is seven days. */
  compare?: boolean
  signal?: Signal
}

/** Adds up many runs, and finds what was wasted. It works off the JS thread. */
export function report(options?: ReportOptions): Promise<Report>

export interface CleanupOptions extends RetentionOptions {
  /** The log folder. Default: `logs` in the team's `.squad` folder. */
  dir?: string
  /** Report the plan, and change nothing. */
  dryRun?: boolean
  signal?: Signal
}

/** Archives old logs, and deletes them only if asked. A file that fails is in the report's `errors`. */
export function cleanup(options?: CleanupOptions): Promise<CleanupReport>

export interface EmissionsOptions {
  /** Start after the emission with this id. It is an error if the log has no such emission. */
  after?: string
  /** Go on as the log grows, until its observer closes or its process dies. */
  follow?: boolean
  signal?: Signal
}

/** A build's emissions from its log or archive, in order, each with the id that listeners saw. */
export function emissions(log: LogPath, options?: EmissionsOptions): AsyncGenerator<Emission, void, void>
