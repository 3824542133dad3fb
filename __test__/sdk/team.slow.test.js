'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { after, before, describe, it } = require('node:test')
const { CopilotClient } = require('@github/copilot-sdk')
const { createObserver } = require('squad-observe')
const { startOffline } = require('../../examples/offline/index.js')
const { files, runTeam, scripts } = require('../../examples/team-scenario.js')

const SCRIPTS_BY_AGENT = {
  Dallas: ['Dallas'],
  Hockney: ['Hockney'],
  Ripley: ['Ripley', 'find-callers'],
  Scribe: ['Scribe'],
}
const COUNTS = [
  'apiCalls',
  'callsWithoutUsage',
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
  'reasoningTokens',
]
const NANO_CREDITS_PER_DOLLAR = 1e11

const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0)
const counts = (...rows) => Object.fromEntries(COUNTS.map((field) => [field, sum(rows, field)]))

describe('a team on the real SDK', () => {
  const events = []
  let offline
  let summary
  const rowsOf = (name) => summary.agents.filter((row) => (row.parentName ?? row.agentName) === name)
  const eventsOf = (wanted) => events.filter(({ type }) => type === wanted)

  before(async () => {
    offline = await startOffline({ files, scripts: (workspace) => scripts(workspace, 0) })
    const observer = createObserver({ dir: `${offline.workspace.home}/logs` })
    const client = observer.wrap(new CopilotClient(offline.clientOptions))
    try {
      await runTeam(client, { ...offline.sessionOptions, onEvent: (event) => events.push(event) })
    } finally {
      await client.stop()
      summary = await observer.close()
    }
  })
  after(() => offline.close())

  it('does its work with real tools, through a retry', () => {
    const failedTools = eventsOf('tool.execution_complete').filter(
      ({ data }) => !data.success || data.shellExecution?.exitCode,
    )
    assert.deepEqual(failedTools, [])
    assert.match(fs.readFileSync(offline.workspace.path('src/cart.js'), 'utf8'), /item\.quantity/)
    assert.equal(eventsOf('model.turn_retry').length, 1)
  })

  it('has the calls and tokens that the model billed, by agent and in total', () => {
    for (const [agent, names] of Object.entries(SCRIPTS_BY_AGENT)) {
      assert.deepEqual(counts(...rowsOf(agent)), counts(offline.model.bill(...names)), agent)
    }
    assert.deepEqual(counts(summary.totals), counts(offline.model.bill()))
  })

  it('costs exactly the billed credits, and an estimate where none were billed', () => {
    for (const agent of ['Dallas', 'Hockney', 'Ripley']) {
      const rows = rowsOf(agent)
      const { nanoCredits } = offline.model.bill(...SCRIPTS_BY_AGENT[agent])
      assert.equal(Math.round(sum(rows, 'estimatedCost') * NANO_CREDITS_PER_DOLLAR), nanoCredits)
      for (const row of rows) assert.equal(row.costSource, 'billed', agent)
    }
    assert.equal(rowsOf('Scribe')[0].costSource, 'estimated')
    assert.equal(summary.totals.costSource, 'mixed')
  })

  it("matches the SDK's own totals in every session", () => {
    assert.deepEqual(
      summary.sessions.map(({ agentName, validation }) => [agentName, validation.status]).toSorted(),
      Object.keys(SCRIPTS_BY_AGENT).map((agent) => [agent, 'match']),
    )
  })

  it('gives the sub-agent a row of its own, under its task name', () => {
    const rows = summary.agents.filter(({ subagentId }) => subagentId)
    assert.deepEqual(
      rows.map(({ agentName, parentName }) => ({ agentName, parentName })),
      [{ agentName: 'find-callers', parentName: 'Ripley' }],
    )
    assert.deepEqual(counts(...rows), counts(offline.model.bill('find-callers')))
  })

  it("still calls the caller's onEvent, from the first event to the last", () => {
    assert.equal(eventsOf('session.start').length, 4)
    assert.equal(eventsOf('assistant.usage').length, offline.model.bill().apiCalls)
    assert.equal(eventsOf('session.shutdown').length, 4)
  })
})
