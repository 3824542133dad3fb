'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { linesOf, logFile } = require('../support/logs.js')
const { pluck } = require('../support/values.js')

// Own records are the observer's lines in a log, whose types begin with `observe.`.

const tally = { calls: 3, tokens: { input: 3000, output: 300 }, money: [123_456_789_012, null, null, null] }
const usage = [{ agent: 'Ripley', session: 's1', model: 'gpt-4.1', compaction: false, tally }]
const price = { nanoCredits: 100_000_000_000, source: 'credits' }

test('own records read the same once another tool has rewritten their integers', async () => {
  const text = linesOf([
    ['observe.start', { version: 1, slowAfterMs: 1000 }],
    ['observe.clock', { ms: 500 }],
    ['observe.gap', { events: 7, usage }],
    ['assistant.usage', { model: 'gpt-4.1', inputTokens: 9, outputTokens: 9 }, { observe: { price } }],
    ['observe.end', { reason: 'close', losses: { refusedEvents: 2 } }],
  ]).join('\n')
  const read = async (write) => {
    const rewritten = text.replace(/(?<=[:[])\d+/g, (digits) => write(Number(digits)))
    return { ...(await summarize(logFile(`${rewritten}\n`))), logPath: null }
  }
  const summary = await read(String)
  assert.deepEqual([summary.totals.apiCalls, summary.totals.estimatedCost], [4, 2.23456789012])
  assert.deepEqual(await read((number) => number.toFixed(1)), summary)
  assert.deepEqual(await read((number) => number.toExponential()), summary)
})

test('a newer format is refused however its number is written', async () => {
  const line = linesOf([['observe.start', { version: 2 }]])[0].replace('"version":2', '"version":2.0')
  await assert.rejects(summarize(logFile(`${line}\n`)), /is in log format 2\b/)
})

test('a damaged own record that affects the figures gives a warning, and an unknown type gives none', async () => {
  for (const [type, data, codes] of [
    ['observe.gap', { events: 1.5, usage }, ['record_unreadable']],
    ['observe.baseline', { totals: 'many' }, ['record_unreadable']],
    ['observe.start', { budget: 'ample' }, ['record_unreadable']],
    ['observe.weather', {}, []],
  ]) {
    const { warnings } = await summarize(logFile([['user.message'], [type, data]]))
    assert.deepEqual(pluck(warnings, 'code'), codes)
  }
})
