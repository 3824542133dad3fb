// Written from the Rust types by `UPDATE=1 cargo test`. Do not edit.

/**
 * One agent's overrides. A setting that is left out is the same as for every other agent.
 */
export type AgentBudgetOptions = { perAgentUsd?: number, perAgentTokens?: number, warnAt?: number, action?: BudgetAction, };

export type AgentChange = { agent: string, before: Effort, after: Effort, };

export type AgentRow = {
/**
 * For a sub-agent, the name that its task was given.
 */
agentName: string, sessionId: string, subagentId?: string,
/**
 * The agent or sub-agent that started this one.
 */
parentName: string | null,
/**
 * 0 for a session's own agent, 1 for its sub-agents, and so on.
 */
depth: number,
/**
 * What a sub-agent was asked to do.
 */
task: string | null,
/**
 * The custom agent that it acts as.
 */
customAgent: string | null, status: Status,
/**
 * What goes with the status: the tool and its argument, the question, the intent, the error.
 */
activity: string | null,
/**
 * How long it has worked without going idle; null when it is idle.
 */
busyMs: number | null, model: string | null, context: ContextUse | null,
/**
 * True if usage of this agent's is in the session's `unattributed` row, so that its own figures are lower bounds.
 */
hasUnattributedUsage?: boolean, toolCalls: number, time: TimeSplit,
/**
 * The three slowest, without the time that they waited for a person.
 */
slowestTools: Array<ToolRow>,
/**
 * The latest ten.
 */
compactions: Array<CompactionRow>,
/**
 * Includes cache reads and writes.
 */
inputTokens: number,
/**
 * Includes reasoning.
 */
outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number, reasoningTokens: number,
/**
 * Successful model calls, compaction included.
 */
apiCalls: number,
/**
 * Those among them whose tokens are unknown. It is at least 1 if no event of some session was understood.
 */
callsWithoutUsage: number, totalApiDurationMs: number,
/**
 * USD; null until a call has a price.
 */
estimatedCost: number | null, costSource: CostSource,
/**
 * The sources that `estimatedCost` draws on.
 */
pricedBy: Array<PriceSource>,
/**
 * The part of the cost that Copilot billed, in AI credits of one cent each.
 */
billedCredits: number | null,
/**
 * The sum of the SDK's `cost` field, which is a premium-request multiplier and not dollars.
 */
sdkCost: number | null,
/**
 * The share of input tokens that were read from the cache.
 */
cacheHitRate: number | null, modelBreakdown: { [key in string]: ModelMetrics }, };

/**
 * A number from 0 up. Durations are in milliseconds, and sizes in bytes.
 */
export type Amount = number;

export type BatchState = "live" | "finished" | "crashed";

/**
 * From the mildest to the strictest.
 */
export type BudgetAction = "warn" | "abort";

/**
 * A limit has come to a new level. Each level of each limit is told at most once in a batch.
 */
export type BudgetEvent = { ts: number, message: string,
/**
 * Null for a limit on the whole batch.
 */
agentName: string | null,
/**
 * Present if the limit is that of the sub-agents with this name.
 */
isSubagent?: boolean, unit: BudgetUnit, limit: number,
/**
 * Null when no call could be measured, and a lower bound when only some could.
 */
spent: number | null, level: BudgetLevel, action: BudgetAction, };

/**
 * `unknown` means that some calls could not be measured, so the limit may be passed unnoticed.
 */
export type BudgetLevel = "ok" | "unknown" | "warning" | "exceeded";

/**
 * Limits on a batch's spend. An agent's covers its sub-agents, its compaction and all its sessions.
 */
export type BudgetOptions = { perAgentUsd?: number, perBatchUsd?: number,
/**
 * For the sub-agents of each name together, such as all spawns of a Squad member.
 */
perSubagentUsd?: number,
/**
 * Input and output together, cached input included.
 */
perAgentTokens?: number, perBatchTokens?: number, perSubagentTokens?: number,
/**
 * The share of a limit at which the first `budget` event fires. Default: 0.8.
 */
warnAt?: number,
/**
 * What happens at a limit. Default: `warn`.
 */
action?: BudgetAction,
/**
 * Overrides by the name of an agent or a sub-agent, in any letter case. They don't lift the batch's limits.
 */
agents?: { [key in string]: AgentBudgetOptions }, };

/**
 * One limit, and the spend against it.
 */
export type BudgetRow = {
/**
 * Null for a limit on the whole batch.
 */
agentName: string | null,
/**
 * Present if the limit is that of the sub-agents with this name.
 */
isSubagent?: boolean, unit: BudgetUnit, limit: number,
/**
 * Null when no call could be measured, and a lower bound when only some could.
 */
spent: number | null, level: BudgetLevel, action: BudgetAction, };

export type BudgetUnit = "usd" | "tokens";

export type BuildOptions = {
/**
 * The title of the status card. Default: the batch id.
 */
name?: string,
/**
 * The path of a `feature_list.json` to follow. It need not exist yet.
 */
featureList?: string,
/**
 * How many iterations the harness allows a session. It is shown, not enforced.
 */
maxIterations?: number, };

export type BuildPace = "normal" | "slow" | "fast";

export type BuildPhase = "orienting" | "environment" | "verifying" | "fixing" | "implementing" | "testing" | "documenting" | "committing" | "cleanup";

/**
 * `total` is 0 until the features are known.
 */
export type BuildProgress = { completed: number, total: number, percentComplete: Amount, };

/**
 * A build at one moment. Only the feature list can make it large.
 */
export type BuildSnapshot = { buildId: string, name: string | null, status: BuildStatus,
/**
 * Why it failed, was cancelled or was paused.
 */
reason: string | null, progress: BuildProgress, timing: BuildTiming,
/**
 * For a build that is not running, what it did last.
 */
currentWork: CurrentWork,
/**
 * The batch's cost in USD, as in its `totals`.
 */
estimatedCost: number | null, costSource: CostSource, maxIterations: number | null, phase: BuildPhase | null, features: Array<FeatureRow>,
/**
 * The latest 50 entries of the activity feed, oldest first.
 */
feed: Array<FeedRow>,
/**
 * Up to ten problems, each in its latest state, oldest first.
 */
errors: Array<ProblemRow>,
/**
 * Pass it to `emissions()` as `after` to get all that follows this snapshot.
 */
lastEmissionId: string,
/**
 * That emission's time, in milliseconds since the epoch.
 */
updatedAt: number, };

/**
 * `stopped`: its observer was closed before the build ended. `crashed`: its process died.
 */
export type BuildStatus = "running" | "paused" | "completed" | "failed" | "cancelled" | "stopped" | "crashed";

export type BuildTiming = {
/**
 * Excludes pauses, and the time in which no process ran.
 */
elapsed: Amount, estimatedRemaining?: Amount, averageFeatureDuration?: Amount, currentPace?: BuildPace, };

/**
 * From the most private to the least.
 */
export type Capture = "metadata" | "standard" | "full";

export type Cause = "permission" | "user_input" | "tool" | "model" | "retry" | "compaction" | "loop" | "working" | "silent";

export type Change = { before: Effort, after: Effort, };

/**
 * One change to one file.
 */
export type CleanupAction = {
/**
 * What was done.
 */
action: CleanupActionKind,
/**
 * The batch that the file belongs to.
 */
batchId: string,
/**
 * The summary that was written, the log that was archived, or the file that was removed.
 */
file: string,
/**
 * The size of what was removed or replaced.
 */
bytesBefore: number,
/**
 * The size of what took its place.
 */
bytesAfter: number,
/**
 * For `delete`, the setting that asked for it.
 */
reason?: CleanupDeleteReason, };

/**
 * `summarize` writes a crashed batch's summary, `archive` turns a log into `<file>.zst`, `delete`
 * removes a log, archive or summary, and `clear` removes a temporary file that a killed process left.
 */
export type CleanupActionKind = "summarize" | "archive" | "delete" | "clear";

/**
 * The setting that asked for a deletion.
 */
export type CleanupDeleteReason = "deleteAfter" | "maxSize";

/**
 * Something that a cleanup could not do.
 */
export type CleanupError = {
/**
 * The batch concerned; null where it is the folder as a whole.
 */
batchId: string | null,
/**
 * What failed, on which path, and why.
 */
message: string, };

/**
 * What a cleanup did, or in a dry run, would do.
 */
export type CleanupReport = {
/**
 * The log folder. Every `file` in the report is a name within it.
 */
dir: string,
/**
 * Whether this is only a plan, and nothing was changed.
 */
dryRun: boolean,
/**
 * The changes, in order.
 */
actions: Array<CleanupAction>,
/**
 * Files that the settings would have covered, but that were left alone on purpose.
 */
skipped: Array<CleanupSkipped>,
/**
 * What went wrong. The other files were still dealt with.
 */
errors: Array<CleanupError>,
/**
 * By how many bytes the folder shrank; 0 if it didn't.
 */
freedBytes: number,
/**
 * By how many bytes the files that stay still exceed `maxSize`; 0 if they fit or there is no limit.
 */
overLimitBytes: number, };

/**
 * `live`: an observer is writing the batch. `changed`: the file changed during the cleanup.
 * `foreign`: it is named like one of ours, but its content is something else.
 */
export type CleanupSkipReason = "live" | "changed" | "foreign";

/**
 * A file that was left alone on purpose.
 */
export type CleanupSkipped = {
/**
 * The file's name.
 */
file: string,
/**
 * Why it was left.
 */
reason: CleanupSkipReason, };

/**
 * The runtime's count of a session's edits.
 */
export type CodeChanges = { linesAdded: number, linesRemoved: number, fileCount: number,
/**
 * The first 200 paths; none under `metadata` capture.
 */
filesModified: Array<string>, };

export type CompactionRow = { ts: number, success: boolean, automatic: boolean, durationMs: number, tokensRemoved: number | null, messagesRemoved: number | null,
/**
 * USD.
 */
cost: number | null, };

/**
 * The agent's spend in this batch against its median in earlier ones.
 */
export type Comparison = { batches: number, medianTokens: number,
/**
 * USD.
 */
medianCost: number | null,
/**
 * By cost where both are known, else by tokens.
 */
ratio: number, };

export type Compression = "none" | "gzip";

export type ContextUse = { tokens: number, limit: number,
/**
 * `tokens / limit`
 */
utilization: number, };

/**
 * `mixed` is part billed and part estimated. `partial` leaves out calls that have no price, so it is a lower bound.
 */
export type CostSource = "billed" | "estimated" | "mixed" | "partial" | "unavailable";

/**
 * The numbers are 0 before the first session and iteration.
 */
export type CurrentWork = { sessionNumber: number, iterationNumber: number, activity: string, featureId?: Identifier, featureDescription?: string, };

export type Denial = { ts: number, subagentName: string | null, tool: string, by: DeniedBy, message: string | null, };

/**
 * What refused a tool call. `permission` is the permission handler, a person or a rule.
 */
export type DeniedBy = "hook" | "permission";

/**
 * Why an agent is slow.
 */
export type Diagnostic = {
/**
 * Counts from 1 within the batch.
 */
id: number, ts: number,
/**
 * The session's own agent.
 */
agentName: string, sessionId: string,
/**
 * The sub-agent that holds it up, which the fields below then describe.
 */
subagentName: string | null, cause: Cause, message: string,
/**
 * When it ended or gave way to another cause; null while it lasts.
 */
clearedAt: number | null,
/**
 * The whole length of the wait that it is about, once that is over.
 */
waitedMs: number | null,
/**
 * How long the agent has been busy.
 */
elapsedMs: number, lastEvent: string, lastEventAgoMs: number, pendingTools: Array<ToolRow>, model: string | null, context: ContextUse | null, compacting: boolean,
/**
 * The session's input and output tokens, sub-agents included.
 */
tokensSoFar: number,
/**
 * For a loop, how often it has gone round and what that cost.
 */
repeats: Repeats | null,
/**
 * Absent without earlier summaries of this agent in the folder.
 */
history?: Comparison, };

export type Difference = {
/**
 * `all models` for Copilot's credits.
 */
model: string,
/**
 * A count of calls or tokens, or `nanoCredits`: billionths of a credit.
 */
field: string,
/**
 * What we counted.
 */
observed: number,
/**
 * What the runtime counted.
 */
reported: number, };

export type Effort = { estimatedCost: number | null, costSource: CostSource, apiCalls: number,
/**
 * A task is a prompt from outside, or for a member the work that it is given.
 */
tasks: number, costPerTask: number | null, failures: number, };

/**
 * One report about a build. `type` tells the twelve categories apart.
 */
export type Emission = {
/**
 * Unique in its build, and the same on every reading of the log.
 */
id: Identifier,
/**
 * ISO 8601.
 */
timestamp: string, buildId: Identifier,
/**
 * True for a guess, such as a phase that is read from the tools in use.
 */
inferred?: boolean,
/**
 * The agent whose session it comes from.
 */
agentName?: Identifier, } & ({ "type": "build_lifecycle" } & LifecycleFields | { "type": "session" } & SessionFields | { "type": "phase" } & PhaseFields | { "type": "iteration" } & IterationFields | { "type": "feature" } & FeatureFields | { "type": "tool" } & ToolFields | { "type": "file" } & FileFields | { "type": "test" } & TestFields | { "type": "progress" } & ProgressFields | { "type": "error" } & ErrorFields | { "type": "git" } & GitFields | { "type": "thinking" } & ThinkingFields);

export type EngineOptions = {
/**
 * The log folder. Default: `logs` in the team's `.squad` folder.
 */
dir?: string,
/**
 * Names the log. An id that exists is reopened, and its totals carry on. Default: the time and a random suffix.
 */
batchId?: string,
/**
 * How much of each event the log keeps. Default: `standard`.
 */
capture?: Capture,
/**
 * How long an agent may be busy before it gets a diagnostic. Default: 30,000.
 */
slowAfterMs?: number,
/**
 * Prices by model id, for calls that carry no billed credits.
 */
rates?: { [key in string]: Rate },
/**
 * Take the SDK's `cost` field as dollars. On Copilot it is a premium-request multiplier instead.
 */
sdkCostIsUsd?: boolean,
/**
 * Limits on spend, which `.squad/config.json` can only tighten. `false` sets none, whatever the file says.
 */
budget?: Switch<BudgetOptions>,
/**
 * More patterns to redact. A string is a pattern too.
 */
redact?: ReadonlyArray<RegExp | string>,
/**
 * How the folder is kept small, in the background. `false` turns that off.
 */
retention?: Switch<RetentionOptions>,
/**
 * Send each batch to an OTLP, statsd or webhook receiver as it runs. Default: nothing leaves the machine.
 */
export?: ExportOptions,
/**
 * Take the batch as a build, and derive its emissions from the events and from a feature list.
 */
build?: Switch<BuildOptions>, };

export type ErrorDetails = { message: string, code?: Identifier, details?: string, source?: ErrorSource, };

/**
 * A problem, and what is being done about it.
 */
export type ErrorFields = { severity: ErrorSeverity, error: ErrorDetails, recovery?: Recovery,
/**
 * Shared by the emissions about one problem. Without it, the code and the message tell problems apart.
 */
problemId?: Identifier, metadata?: Record<string, unknown>, };

export type ErrorSeverity = "warning" | "error" | "fatal";

export type ErrorSource = "agent" | "tool" | "sandbox" | "api";

/**
 * Where a batch is sent. Nothing is sent to a destination that is not named here.
 */
export type ExportOptions = {
/**
 * The base URL of an OTLP/HTTP receiver. `true` takes it from `OTEL_EXPORTER_OTLP_ENDPOINT`.
 */
otlp?: ExportTarget<OtlpOptions>,
/**
 * `HOST:PORT` of a server that takes UDP.
 */
statsd?: ExportTarget<StatsdOptions>,
/**
 * A URL to post JSON to.
 */
webhook?: ExportTarget<WebhookOptions>,
/**
 * Also send prompts, tool arguments, paths and error messages, as far as the log keeps them. Default: off.
 */
content?: boolean, };

/**
 * A URL alone, or an object with more settings. `false` is off.
 */
export type ExportTarget<T> = string | boolean | T;

export type Failure = {
/**
 * When it began: the first failed call, where retries came before the error.
 */
ts: number,
/**
 * That record's line in the log.
 */
line: number, agentName: string, sessionId: string, subagentName: string | null, message: string, prompt: string | null,
/**
 * The last five, oldest first.
 */
recentActions: Array<string>, pending: Array<string>, };

export type FeatureCategory = "functional" | "style";

export type FeatureDetails = { category: FeatureCategory, description: string, steps: Array<string>, };

/**
 * A change to one feature, the unit of progress.
 */
export type FeatureFields = { event: FeatureStep,
/**
 * Stays with the feature when the list is reordered.
 */
featureId: Identifier,
/**
 * Its place in the list, from 1.
 */
featureIndex: number, totalFeatures: number, feature: FeatureDetails, metadata?: FeatureMetadata, };

export type FeatureMetadata = { duration?: Amount, stepIndex?: number, stepDescription?: string, testOutput?: string, screenshotPath?: string, errorMessage?: string, } & Record<string, unknown>;

export type FeatureRow = { featureId: string, featureIndex: number, category: FeatureCategory, description: string, status: FeatureStatus, };

export type FeatureStatus = "pending" | "in_progress" | "passed" | "failed" | "skipped";

export type FeatureStep = "feature_started" | "feature_progress" | "feature_testing" | "feature_passed" | "feature_failed" | "feature_skipped";

export type FeedRow = { ts: number, tone: FeedTone, text: string, };

export type FeedTone = "success" | "failure" | "warning" | "milestone" | "action" | "thought";

/**
 * A file was read, written or deleted.
 */
export type FileFields = { event: FileStep, path: string, metadata?: FileMetadata, };

export type FileMetadata = { language?: Identifier, size?: Amount, linesAdded?: number, linesRemoved?: number, isTest?: boolean, isConfig?: boolean, } & Record<string, unknown>;

export type FileStep = "file_created" | "file_modified" | "file_deleted" | "file_read";

export type FinalProgress = { completed: number, total: number, };

export type Finding = { kind: WasteKind,
/**
 * Who caused it, the costliest first.
 */
agents: Array<string>, usd: number,
/**
 * `billed` if it rests on billed rates alone, and otherwise `estimated`.
 */
costSource: CostSource,
/**
 * The evidence, and what to do.
 */
message: string,
/**
 * The command or the file, where the log has it.
 */
subject: string | null,
/**
 * The calls that paid for it.
 */
calls: number,
/**
 * How often the step was run, or the result was read.
 */
times: number,
/**
 * The tokens that missed the cache, or those of the largest result.
 */
tokens: number, sessions: Array<string>, };

/**
 * A repository was made, or committed to.
 */
export type GitFields = { event: GitStep, metadata?: GitMetadata, };

export type GitMetadata = { commitHash?: Identifier, message?: string, filesChanged?: number, insertions?: number, deletions?: number, } & Record<string, unknown>;

export type GitStep = "git_init" | "git_commit" | "git_checkpoint";

/**
 * What the observer itself could not keep. All zero in a healthy run.
 */
export type Health = {
/**
 * Events that have no line in the log.
 */
droppedEvents: number,
/**
 * Damaged lines that the reader passed over.
 */
skippedLines: number,
/**
 * Values given to `record()` that were no event.
 */
refusedEvents: number,
/**
 * Events that were too large, too deep or not JSON, and were logged with those parts replaced.
 */
alteredEvents: number,
/**
 * Calls with a token count that was not a whole, positive number.
 */
invalidUsage: number,
/**
 * Diagnostics, warnings and the like that listeners missed because JS fell too far behind.
 */
droppedNotifications: number,
/**
 * Spans and data points that the OTLP receiver did not get.
 */
undeliveredOtlp: number,
/**
 * Lines that could not be sent to the statsd server. Most losses of UDP go unseen.
 */
undeliveredStatsd: number,
/**
 * Items that the webhook did not get.
 */
undeliveredWebhook: number, };

export type HookRow = {
/**
 * The runtime's name for the point at which it runs.
 */
name: string, runs: number, failures: number, totalMs: number, };

/**
 * A name or an id: one line of at most 200 characters, which every capture mode keeps.
 */
export type Identifier = string;

/**
 * The input tokens, by what they were. The parts add up to all of the input.
 */
export type InputSplit = { systemPrompt: number, toolDefinitions: number,
/**
 * Those two together, where the runtime doesn't count the definitions.
 */
systemAndTools: number, toolResults: number,
/**
 * Prompts and answers.
 */
conversation: number,
/**
 * What the logs don't tell, as for a conversation whose start they lack.
 */
unknown: number, };

/**
 * A session that was at work when its runtime or its coordinator went away, and has not been prompted since.
 */
export type InterruptedSession = {
/**
 * What `resumeSession` takes.
 */
sessionId: string, agentName: string, ts: number, };

/**
 * One call of the model, with the tools that it asks for.
 */
export type IterationFields = { event: IterationStep, sessionNumber: number,
/**
 * Counted within its session.
 */
iterationNumber: number,
/**
 * Null when it is unknown.
 */
maxIterations: number | null, metadata?: IterationMetadata, };

export type IterationMetadata = { duration?: Amount, toolCalls?: number, tokensUsed?: Amount, stopReason?: StopReason, } & Record<string, unknown>;

export type IterationStep = "iteration_started" | "iteration_ended";

/**
 * The build as a whole starts, pauses or ends.
 */
export type LifecycleFields = { event: LifecycleStep, metadata?: LifecycleMetadata, };

export type LifecycleMetadata = {
/**
 * The title of the status card.
 */
name?: Identifier, reason?: string, totalDuration?: Amount, finalProgress?: FinalProgress, } & Record<string, unknown>;

export type LifecycleStep = "build_started" | "build_completed" | "build_failed" | "build_cancelled" | "build_paused" | "build_resumed";

export type McpServerRow = { name: string,
/**
 * The runtime's word, such as `connected` or `failed`; null if it started before it was observed.
 */
status: string | null, error: string | null,
/**
 * Those that were called. A denied call never reaches the server, and doesn't count.
 */
tools: Array<McpToolRow>, };

export type McpToolRow = { name: string, calls: number, failures: number, lastError: string | null, };

export type Metrics = {
/**
 * Includes cache reads and writes.
 */
inputTokens: number,
/**
 * Includes reasoning.
 */
outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number, reasoningTokens: number,
/**
 * Successful model calls, compaction included.
 */
apiCalls: number,
/**
 * Those among them whose tokens are unknown. It is at least 1 if no event of some session was understood.
 */
callsWithoutUsage: number, totalApiDurationMs: number,
/**
 * USD; null until a call has a price.
 */
estimatedCost: number | null, costSource: CostSource,
/**
 * The sources that `estimatedCost` draws on.
 */
pricedBy: Array<PriceSource>,
/**
 * The part of the cost that Copilot billed, in AI credits of one cent each.
 */
billedCredits: number | null,
/**
 * The sum of the SDK's `cost` field, which is a premium-request multiplier and not dollars.
 */
sdkCost: number | null,
/**
 * The share of input tokens that were read from the cache.
 */
cacheHitRate: number | null, modelBreakdown: { [key in string]: ModelMetrics }, };

export type ModelMetrics = { calls: number,
/**
 * Those among them whose tokens are unknown.
 */
callsWithoutUsage: number,
/**
 * Input and output together.
 */
tokens: number, inputTokens: number, outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number, reasoningTokens: number, totalApiDurationMs: number,
/**
 * USD.
 */
cost: number | null, costSource: CostSource, };

export type OtlpOptions = {
/**
 * `/v1/traces` and `/v1/metrics` are added to it. Default: from `OTEL_*`, else `http://localhost:4318`.
 */
url?: string, headers?: Record<string, string>,
/**
 * For one request. Default: 10,000.
 */
timeoutMs?: number,
/**
 * Default: `none`.
 */
compression?: Compression,
/**
 * More resource attributes, or other values for `service.name` and the like.
 */
resource?: { [key in string]: string },
/**
 * The W3C trace context of each batch's parent span. Default: the `TRACEPARENT` variable.
 */
traceparent?: string,
/**
 * `false` sends only traces.
 */
metrics?: boolean, };

/**
 * The kind of work that a session turns to.
 */
export type PhaseFields = { phase: BuildPhase, sessionNumber: number, message?: string, metadata?: Record<string, unknown>, };

/**
 * Where the price of a call came from.
 */
export type PriceSource = "credits" | "sdkCost" | "rates" | "priceList";

export type ProblemRow = { ts: number, problemId: string | null, severity: ErrorSeverity, code: string | null, message: string, recovery: Recovery | null, };

/**
 * How far the build has come.
 */
export type ProgressFields = { progress: BuildProgress, timing: BuildTiming, currentWork?: CurrentWork, metadata?: Record<string, unknown>, };

export type PromptRow = { ts: number, agentName: string, sessionId: string, prompt: string | null, apiCalls: number,
/**
 * Those among them whose tokens are unknown.
 */
callsWithoutUsage: number, tokens: number,
/**
 * USD.
 */
cost: number | null, costSource: CostSource, };

/**
 * The account's quota that is closest to running out.
 */
export type Quota = { name: string, remainingPercentage: number,
/**
 * ISO 8601; null when it is not given or has passed.
 */
resetDate: string | null,
/**
 * Whether a fifth or less is left.
 */
low: boolean, };

/**
 * US dollars per 1,000 tokens.
 */
export type Rate = { input: number, output: number,
/**
 * Default: the input price.
 */
cacheRead?: number,
/**
 * Default: the input price.
 */
cacheWrite?: number, };

export type Recovery = { strategy: RecoveryStrategy, attempt?: number, maxAttempts?: number,
/**
 * Absent while the recovery goes on.
 */
outcome?: RecoveryOutcome, };

export type RecoveryOutcome = "recovered" | "failed";

export type RecoveryStrategy = "retry" | "skip" | "fix" | "abort";

export type Repeats = { count: number,
/**
 * USD.
 */
cost: number | null, };

export type Report = { total: Metrics,
/**
 * In the order of time if they are by a time, and otherwise the costliest first.
 */
rows: Array<ReportRow>,
/**
 * The findings that would save the most, the largest first. No dollar is in two of them.
 */
waste: Array<Finding>, input: InputSplit,
/**
 * The files that could not be read, each with the reason. With any, the total is a lower bound.
 */
unreadable: Array<string>, comparison?: Comparison, };

export type ReportKey = "day" | "week" | "month" | "agent" | "model" | "branch" | "repository" | "session";

/**
 * It has each key that was asked for. A day is `YYYY-MM-DD`, a week the day of its Monday, and a month `YYYY-MM`. A
 * branch or a repository that is unknown is null.
 */
export type ReportRow = Metrics & { [key in 'day' | 'week' | 'month' | 'agent' | 'model' | 'session']?: string } & { [key in 'branch' | 'repository']?: string | null };

export type RetentionOptions = {
/**
 * Archive a log last modified this long ago. Default: `24h`.
 */
compressAfter?: string,
/**
 * Delete a log last modified this long ago, such as `30d`. Default: never.
 */
deleteAfter?: string,
/**
 * Delete the oldest logs until the folder fits in this, such as `500MB`. Default: no limit.
 */
maxSize?: string,
/**
 * Delete a log's summary with it.
 */
summaries?: boolean, };

/**
 * `closed` is `destroy()` on an SDK that sends no shutdown. `runtime_stopped` is the client's doing, as by
 * `forceStop()`. `runtime_lost` is a crash or a broken connection.
 */
export type SessionEnd = "closed" | "deleted" | "detached" | "runtime_stopped" | "runtime_lost";

export type SessionEndReason = "complete" | "context_full" | "max_iterations" | "error";

/**
 * One conversation with a model.
 */
export type SessionFields = { event: SessionStep, sessionNumber: number, isInitializer: boolean, metadata?: SessionMetadata, };

export type SessionMetadata = { contextTokensUsed?: Amount, toolCallCount?: number, filesModified?: Array<string>, featuresCompleted?: Array<string>, duration?: Amount, endReason?: SessionEndReason, } & Record<string, unknown>;

/**
 * A session with its sub-agents.
 */
export type SessionRow = { sessionId: string, agentName: string, workspace: Workspace | null,
/**
 * Null while it is open, and after a plain shutdown.
 */
ended: SessionEnd | null, validation: Validation,
/**
 * The runtime's own figures at its latest shutdown. They are cumulative across resumes, also where the runtime
 * counted afresh.
 */
shutdown: ShutdownRow | null,
/**
 * Once a session has any hook, the runtime reports a run at every point where a hook could be set.
 */
hooks: Array<HookRow>, deniedCalls: number,
/**
 * The latest ten.
 */
denials: Array<Denial>, skills: Array<SkillRow>, mcpServers: Array<McpServerRow>,
/**
 * Includes cache reads and writes.
 */
inputTokens: number,
/**
 * Includes reasoning.
 */
outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number, reasoningTokens: number,
/**
 * Successful model calls, compaction included.
 */
apiCalls: number,
/**
 * Those among them whose tokens are unknown. It is at least 1 if no event of some session was understood.
 */
callsWithoutUsage: number, totalApiDurationMs: number,
/**
 * USD; null until a call has a price.
 */
estimatedCost: number | null, costSource: CostSource,
/**
 * The sources that `estimatedCost` draws on.
 */
pricedBy: Array<PriceSource>,
/**
 * The part of the cost that Copilot billed, in AI credits of one cent each.
 */
billedCredits: number | null,
/**
 * The sum of the SDK's `cost` field, which is a premium-request multiplier and not dollars.
 */
sdkCost: number | null,
/**
 * The share of input tokens that were read from the cache.
 */
cacheHitRate: number | null, modelBreakdown: { [key in string]: ModelMetrics }, };

export type SessionStep = "session_started" | "session_ended" | "session_checkpoint";

export type ShutdownModel = { apiCalls: number, inputTokens: number, outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number, reasoningTokens: number, };

export type ShutdownRow = { totalPremiumRequests: number | null, totalApiDurationMs: number | null, billedCredits: number | null, modelMetrics: { [key in string]: ShutdownModel }, codeChanges: CodeChanges | null, };

export type SkillRow = { name: string, invocations: number, };

/**
 * A batch at one moment. Times are milliseconds since the epoch; null means unknown.
 */
export type Snapshot = { batchId: string, state: BatchState, startedAt: number | null,
/**
 * Sleep, and the time between a run and the one that reopened its batch, don't count.
 */
elapsedMs: number, totals: Metrics,
/**
 * USD per minute of `elapsedMs`.
 */
costPerMinute: number | null,
/**
 * USD per minute over the last minute, or since work began if that is later. Null unless the batch is live
 * and has spent in that time.
 */
recentCostPerMinute: number | null,
/**
 * Each session's agent, followed by its sub-agents. A row holds its own usage only, so the rows sum to `totals`.
 */
agents: Array<AgentRow>, sessions: Array<SessionRow>, interruptedSessions: Array<InterruptedSession>,
/**
 * In the order raised. Past 200, the oldest that have cleared are dropped.
 */
diagnostics: Array<Diagnostic>,
/**
 * The first failure that was not recovered.
 */
failure: Failure | null,
/**
 * The five prompts that cost most, sub-agents included.
 */
costliestPrompts: Array<PromptRow>,
/**
 * The batch's limits, then those of each agent that has made a call.
 */
budgets: Array<BudgetRow>, quota: Quota | null,
/**
 * The latest 50.
 */
warnings: Array<Warning>,
/**
 * Present once the batch has an emission.
 */
build?: BuildSnapshot, health: Health, };

export type StatsdOptions = {
/**
 * `HOST:PORT` or `udp://HOST:PORT`.
 */
url: string,
/**
 * What each metric's name begins with. Default: `squad`.
 */
prefix?: string,
/**
 * Send the agent, model and tool as Datadog's tags, not as parts of the name. An object adds tags of your own.
 */
tags?: Switch<{ [key in string]: string }>, };

export type Status = "waiting" | "thinking" | "planning" | "tool" | "delegating" | "permission" | "user_input" | "retrying" | "compacting" | "completed" | "failed" | "aborted" | "interrupted";

export type StopReason = "end_turn" | "tool_use" | "max_tokens";

/**
 * A snapshot of a whole log, with where it is kept.
 */
export type Summary = {
/**
 * The version of the log and summary formats.
 */
version: number, logPath: string | null,
/**
 * Null when there is no summary file.
 */
summaryPath: string | null, batchId: string, state: BatchState, startedAt: number | null,
/**
 * Sleep, and the time between a run and the one that reopened its batch, don't count.
 */
elapsedMs: number, totals: Metrics,
/**
 * USD per minute of `elapsedMs`.
 */
costPerMinute: number | null,
/**
 * USD per minute over the last minute, or since work began if that is later. Null unless the batch is live
 * and has spent in that time.
 */
recentCostPerMinute: number | null,
/**
 * Each session's agent, followed by its sub-agents. A row holds its own usage only, so the rows sum to `totals`.
 */
agents: Array<AgentRow>, sessions: Array<SessionRow>, interruptedSessions: Array<InterruptedSession>,
/**
 * In the order raised. Past 200, the oldest that have cleared are dropped.
 */
diagnostics: Array<Diagnostic>,
/**
 * The first failure that was not recovered.
 */
failure: Failure | null,
/**
 * The five prompts that cost most, sub-agents included.
 */
costliestPrompts: Array<PromptRow>,
/**
 * The batch's limits, then those of each agent that has made a call.
 */
budgets: Array<BudgetRow>, quota: Quota | null,
/**
 * The latest 50.
 */
warnings: Array<Warning>,
/**
 * Present once the batch has an emission.
 */
build?: BuildSnapshot, health: Health, };

/**
 * An option that is `false`, `true` for the defaults, or an object.
 */
export type Switch<T> = boolean | T;

/**
 * A run of tests. A derived one has counts only if the runner's own were seen.
 */
export type TestFields = { event: TestStep, testType: TestType, metadata?: TestMetadata, };

export type TestMetadata = { command?: string, passed?: number, failed?: number, skipped?: number, total?: number, duration?: Amount, screenshotPath?: string, failureDetails?: string, } & Record<string, unknown>;

export type TestStep = "test_suite_started" | "test_suite_completed" | "browser_test_started" | "browser_test_completed" | "verification_started" | "verification_completed";

export type TestType = "unit" | "integration" | "browser" | "verification";

export type ThinkingCategory = "planning" | "analyzing" | "debugging" | "deciding";

/**
 * What an agent says between its tool calls.
 */
export type ThinkingFields = { category: ThinkingCategory, summary: string, detail?: string, metadata?: Record<string, unknown>, };

/**
 * Where an agent's busy time went. Each moment counts once, for what held the agent up.
 */
export type TimeSplit = { modelMs: number, toolsMs: number, peopleMs: number, retriesMs: number, compactionMs: number,
/**
 * Waiting for sub-agents, whose rows split that time further.
 */
subagentsMs: number, otherMs: number, };

/**
 * A tool call. `tool` may be any name.
 */
export type ToolFields = { event: ToolStep, toolUseId: Identifier, tool: Identifier, input: ToolInput, metadata?: ToolMetadata, };

export type ToolInput = { display: string, full?: Record<string, unknown>, };

export type ToolMetadata = { duration?: Amount, exitCode?: number, filePath?: string, fileSize?: Amount, outputPreview?: string, isError?: boolean, } & Record<string, unknown>;

export type ToolRow = { name: string, argument: string | null, durationMs: number, };

export type ToolStep = "tool_started" | "tool_completed" | "tool_failed";

export type Validation = { status: ValidationStatus,
/**
 * Why it is `incomplete` or `unavailable`.
 */
reason: string | null,
/**
 * The figures that are more than 1% apart.
 */
differences: Array<Difference>, };

/**
 * From the mildest to the worst. A session that was resumed gets the worst status of its parts.
 */
export type ValidationStatus = "unavailable" | "match" | "incomplete" | "mismatch";

/**
 * Something that the user should know and that stops nothing.
 */
export type Warning = {
/**
 * A stable name for the kind of trouble, such as `cost_unavailable` or `log_unwritable`.
 */
code: string, message: string, };

export type WasteKind = "cache_miss" | "loop" | "large_result" | "shared_file";

/**
 * `json` is our own items. The others are a sentence for each item, in the body that the service takes.
 */
export type WebhookFormat = "json" | "slack" | "discord" | "teams";

export type WebhookKind = "diagnostic" | "budget" | "emission" | "summary" | "alert";

export type WebhookOptions = { url: string, headers?: Record<string, string>,
/**
 * For one request. Default: 10,000.
 */
timeoutMs?: number,
/**
 * Default: all.
 */
kinds?: Array<WebhookKind>,
/**
 * Default: the chat service whose webhook the URL is, and otherwise `json`.
 */
format?: WebhookFormat, };

/**
 * Where a session works.
 */
export type Workspace = { cwd: string | null, repository: string | null, branch: string | null, };
