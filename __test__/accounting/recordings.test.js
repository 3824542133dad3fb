'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { closeAndReread, observe, readEvents } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { pluck, total } = require('../support/values.js')

const COUNTS = [
  'apiCalls',
  'callsWithoutUsage',
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
]

function assertBilled(summary, expected) {
  assert.deepEqual(pluck(summary.sessions, 'agentName').toSorted(), Object.keys(expected).toSorted())
  for (const session of summary.sessions) {
    const bill = expected[session.agentName]
    const rows = summary.agents.filter(({ sessionId }) => sessionId === session.sessionId)
    for (const count of COUNTS) {
      assert.equal(session[count], bill[count], `${session.agentName}'s ${count}`)
      const ofRows = total(rows, (row) => row[count])
      assert.equal(ofRows, bill[count], `${session.agentName}'s rows' ${count}`)
    }
    if ('estimatedCost' in bill) {
      assert.deepEqual([session.estimatedCost, session.costSource], [bill.estimatedCost, 'billed'])
    }
    assert.ok(bill.validation.includes(session.validation.status), JSON.stringify(session.validation))
  }
  for (const count of COUNTS) {
    const ofBills = total(Object.values(expected), (bill) => bill[count])
    assert.equal(summary.totals[count], ofBills)
  }
}

for (const name of recordings.names) {
  describe(`the recording ${name}`, () => {
    const expected = recordings.expected[name]

    for (const capture of ['standard', 'full', 'metadata']) {
      test(`gives the model's bill under ${capture} capture, live and from its log`, async (t) => {
        const { observer, log } = observe(t, { capture })
        recordings.feed(name, observer)
        const summary = await closeAndReread(observer)

        assertBilled(summary, expected)
        assert.deepEqual(JSON.parse(fs.readFileSync(summary.summaryPath, 'utf8')), summary)
        const [lines, given] = [readEvents(log), pluck(recordings.entries(name), 'event')]
        assert.deepEqual(pluck(lines, 'id'), pluck(given, 'id'))
        if (capture === 'full') assert.deepEqual(pluck(lines, 'data'), pluck(given, 'data'))
      })
    }

    test('gives the same bill when every event comes twice', async (t) => {
      const { observer } = observe(t)
      recordings.feed(name, observer, 2)
      assertBilled(await observer.close(), expected)
    })

    test('read as it is, gives the bill and the cause of each stall', async () => {
      const summary = await summarize(recordings.write(name))
      assertBilled(summary, expected)
      for (const [agent, bill] of Object.entries(expected)) {
        const first = summary.diagnostics.filter(({ agentName }) => agentName === agent).slice(0, 1)
        assert.deepEqual(pluck(first, 'cause'), bill.causes, agent)
      }
    })
  })
}
