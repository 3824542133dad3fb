'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { bills, feed } = require('../support/claude.js')
const { runJson } = require('../support/command.js')
const { closeAndReread, observe, scratch, statuses } = require('../support/observer.js')
const { receiver } = require('../support/receivers.js')
const { pluck, total } = require('../support/values.js')

const TOKENS = ['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens']
/** The agents whose streams end without totals that hold all their calls. */
const LOWER_BOUNDS = { endings: 'Aborted', killed: 'Coder', 'background-interrupt': 'Stream' }

const isNear = (actual, expected) => Math.abs(actual - expected) < 1e-9

function assertBilled({ sessions }, name) {
  for (const [agent, bill] of Object.entries(bills[name])) {
    const rows = sessions.filter(({ agentName }) => agentName === agent)
    const sum = (field) => total(rows, (row) => row[field])
    const [sources, usd] = [new Set(pluck(rows, 'costSource')), sum('estimatedCost')]
    if (LOWER_BOUNDS[name.replace('-partial', '')] === agent) {
      assert.deepEqual([...sources], ['partial'], agent)
      assert.ok(usd > bill.listPriceUsd / 2 && usd < bill.listPriceUsd + 1e-9, `${agent}: $${usd}`)
    } else if (bill.cutInputTokens > 0) {
      // The runtime estimates what a stream that broke off has cost.
      assert.ok(isNear(usd, bill.total_cost_usd), `${agent}: $${usd}`)
    } else {
      for (const field of TOKENS) assert.equal(sum(field), bill[field], `${agent}'s ${field}`)
      assert.deepEqual([...sources], [bill.listPriceUsd ? 'estimated' : 'unavailable'], agent)
      assert.ok(isNear(usd, bill.listPriceUsd ?? 0), `${agent}: $${usd}`)
    }
  }
  assert.ok(!sessions.some(({ validation }) => validation.status === 'mismatch'))
}

async function summaryOf(t, name, options) {
  const { observer } = observe(t, options)
  feed(name, observer)
  return closeAndReread(observer)
}

for (const name of Object.keys(bills)) {
  describe(`the run ${name}`, () => {
    for (const capture of ['standard', 'full', 'metadata']) {
      test(`gives the model's bill under ${capture} capture, live and from its log`, async (t) => {
        assertBilled(await summaryOf(t, name, { capture }), name)
      })
    }

    test('gives the same bill when every message comes twice', async (t) => {
      const { observer } = observe(t)
      feed(name, observer, 2)
      assertBilled(await observer.close(), name)
    })
  })
}

test('a pattern that masks every word changes no figure', async (t) => {
  for (const name of ['subagents', 'errors-partial', 'messages-api-stream']) {
    const [plain, masked] = [await summaryOf(t, name), await summaryOf(t, name, { redact: [/[a-z]{4,}/] })]
    const figures = ({ agents }) => agents.map((row) => [row.status, row.apiCalls, row.estimatedCost])
    assert.deepEqual(figures(masked), figures(plain), name)
  }
})

test('each call is counted, by its id or by what the totals and the stream show of it', async (t) => {
  for (const name of [
    'build',
    'subagents',
    'compaction',
    'resume',
    'hidden-calls-forwarded',
    'messages-api',
  ]) {
    const expected = total(Object.values(bills[name]), (bill) => bill.apiCalls)
    assert.equal((await summaryOf(t, name)).totals.apiCalls, expected, name)
  }
})

test('sub-agents go by their names, and output that two may have had is unattributed', async (t) => {
  const { agents } = await summaryOf(t, 'subagents')
  assert.deepEqual(
    agents.map((row) => [row.agentName, row.costSource, row.hasUnattributedUsage === true]),
    [
      ['Lead', 'estimated', false],
      ['Find the callers', 'estimated', false],
      ['Review the spec', 'partial', true],
      ['Audit in the background', 'partial', true],
      ['unattributed', 'estimated', false],
    ],
  )
})

test('each agent ends as it really did', async (t) => {
  const errors = await summaryOf(t, 'errors')
  assert.deepEqual(statuses(errors), {
    Retry: 'completed',
    Cut: 'completed',
    Fatal: 'failed',
    Exhausted: 'failed',
  })
  assert.match(
    errors.agents.find(({ agentName }) => agentName === 'Fatal').activity,
    /Credit balance is too low/,
  )
  assert.deepEqual(statuses(await summaryOf(t, 'endings')), {
    InStream: 'aborted',
    InTool: 'aborted',
    Aborted: 'interrupted',
    Turns: 'failed',
    Budget: 'failed',
  })
  const { Lead, 'Try and fail': failing } = statuses(await summaryOf(t, 'hidden-calls'))
  assert.deepEqual([Lead, failing], ['completed', 'failed'])
})

test('a copy without text has the same figures, and none of the words', async (t) => {
  const summary = await summaryOf(t, 'build', { capture: 'full' })
  const copy = path.join(scratch(), 'copy.jsonl')
  await runJson(['export', summary.logPath, '-o', copy])
  assert.deepEqual((await summarize(copy)).totals, summary.totals)
  const words = /calc\.js|npm test|three features|home\/user/
  assert.match(fs.readFileSync(summary.logPath, 'utf8'), words)
  assert.doesNotMatch(fs.readFileSync(copy, 'utf8'), words)
})

test("exported spans sum to the totals, and name Claude's provider", async (t) => {
  const [{ logPath, totals }, server] = [await summaryOf(t, 'subagents'), await receiver(t)]
  await runJson(['export', logPath, '--otlp', server.url])
  const sum = (name) => total(server.spans(), ({ attributes }) => attributes[name] ?? 0)
  assert.equal(sum('gen_ai.usage.output_tokens'), totals.outputTokens)
  assert.ok(isNear(sum('squad.cost.usd'), totals.estimatedCost))
  assert.equal(
    server.spans().find(({ name }) => name.startsWith('chat')).attributes['gen_ai.provider.name'],
    'anthropic',
  )
})
