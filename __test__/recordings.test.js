'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { observe, readEvents, scratch } = require('./support/observer.js')
const { recordings } = require('./support/recordings.js')

const COUNTS = [
  'apiCalls',
  'callsWithoutUsage',
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
]

function assertBilled(summary, expected) {
  assert.deepEqual(
    summary.sessions.map(({ agentName }) => agentName).toSorted(),
    Object.keys(expected).toSorted(),
  )
  for (const session of summary.sessions) {
    const bill = expected[session.agentName]
    const rows = summary.agents.filter(({ sessionId }) => sessionId === session.sessionId)
    for (const count of COUNTS) {
      assert.equal(session[count], bill[count], `${session.agentName}'s ${count}`)
      assert.equal(
        rows.reduce((sum, row) => sum + row[count], 0),
        bill[count],
        `${session.agentName}'s rows' ${count}`,
      )
    }
    if ('estimatedCost' in bill) {
      assert.deepEqual([session.estimatedCost, session.costSource], [bill.estimatedCost, 'billed'])
    }
    assert.ok(bill.validation.includes(session.validation.status), JSON.stringify(session.validation))
  }
  for (const count of COUNTS) {
    assert.equal(
      summary.totals[count],
      Object.values(expected).reduce((sum, bill) => sum + bill[count], 0),
    )
  }
}

for (const name of recordings.names) {
  describe(`the recording ${name}`, () => {
    const expected = recordings.expected[name]

    for (const capture of ['standard', 'full', 'metadata']) {
      test(`gives the model's bill under ${capture} capture, live and from its log`, async (t) => {
        const { observer, log } = observe(t, { capture })
        const entries = recordings.entries(name)
        for (const { agent, session, event } of entries) observer.record(agent, session, event)
        const summary = await observer.close()

        assertBilled(summary, expected)
        assert.deepEqual(await summarize(log), summary)
        assert.deepEqual(JSON.parse(fs.readFileSync(summary.summaryPath, 'utf8')), summary)
        const lines = readEvents(log)
        assert.deepEqual(
          lines.map(({ id }) => id),
          entries.map(({ event }) => event.id),
        )
        if (capture === 'full')
          assert.deepEqual(
            lines.map(({ data }) => data),
            entries.map(({ event }) => event.data),
          )
      })
    }

    test('gives the same bill when every event comes twice', async (t) => {
      const { observer } = observe(t)
      for (const { agent, session, event } of recordings.entries(name).flatMap((entry) => [entry, entry])) {
        observer.record(agent, session, event)
      }
      assertBilled(await observer.close(), expected)
    })

    test('read as it is, gives the bill and the cause of each stall', async () => {
      const summary = await summarize(recordings.write(name, scratch()))
      assertBilled(summary, expected)
      for (const [agent, { causes }] of Object.entries(expected)) {
        const first = summary.diagnostics.filter(({ agentName }) => agentName === agent).slice(0, 1)
        assert.deepEqual(
          first.map(({ cause }) => cause),
          causes,
          agent,
        )
      }
    })
  })
}
