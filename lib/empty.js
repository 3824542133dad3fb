'use strict'

// What a disabled observer returns, without loading the binary. The type check keeps these in step with the engine.

/** @returns {import('../index.js').Snapshot} */
function emptySnapshot() {
  return {
    batchId: '',
    state: 'finished',
    startedAt: null,
    elapsedMs: 0,
    totals: {
      inputTokens: 0,
      outputTokens: 0,
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
      reasoningTokens: 0,
      apiCalls: 0,
      callsWithoutUsage: 0,
      totalApiDurationMs: 0,
      estimatedCost: null,
      costSource: 'unavailable',
      pricedBy: [],
      billedCredits: null,
      sdkCost: null,
      cacheHitRate: null,
      modelBreakdown: {},
    },
    costPerMinute: null,
    recentCostPerMinute: null,
    agents: [],
    sessions: [],
    interruptedSessions: [],
    diagnostics: [],
    failure: null,
    costliestPrompts: [],
    budgets: [],
    quota: null,
    warnings: [],
    health: {
      droppedEvents: 0,
      skippedLines: 0,
      refusedEvents: 0,
      alteredEvents: 0,
      invalidUsage: 0,
      droppedNotifications: 0,
      undeliveredOtlp: 0,
      undeliveredStatsd: 0,
      undeliveredWebhook: 0,
    },
  }
}

/** @returns {import('../index.js').Summary} */
function emptySummary() {
  return { version: 1, ...emptySnapshot(), logPath: null, summaryPath: null }
}

module.exports = { emptySnapshot, emptySummary }
