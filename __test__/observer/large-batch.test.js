'use strict'

// A snapshot of many sessions fetches its rows only when they are read. It must pass for plain data all the same.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { inspect } = require('node:util')
const { summarize } = require('squad-observe')
const { event, observe, untilLogged, usage } = require('../support/observer.js')
const { jsonLines } = require('../support/values.js')

const SESSIONS = 600

async function withManySessions(t) {
  const observed = observe(t)
  for (let index = 0; index < SESSIONS; index++) {
    for (const each of [usage(), event('session.idle')]) observed.observer.record('Ripley', `s${index}`, each)
  }
  await observed.observer.flush()
  return observed
}

const calls = (rows) => rows.reduce((sum, row) => sum + row.apiCalls, 0)

test('its summary equals that of its log, also as a copy', async (t) => {
  const { observer, log } = await withManySessions(t)
  observer.snapshot().agents[0].agentName = 'changed by a listener'
  const [summary, read] = [await observer.close(), await summarize(log)]
  assert.equal(JSON.stringify(summary), JSON.stringify(read))
  assert.equal(inspect(summary), inspect(read))
  for (const copy of [summary, { ...summary }, structuredClone(summary)]) assert.deepEqual(copy, read)
})

test('rows that are read late are those of their own snapshot', async (t) => {
  const { observer } = await withManySessions(t)
  const first = observer.snapshot()
  observer.record('Ripley', 's7', usage())
  observer.record('Ripley', 's3', event('subagent.started', { toolCallId: 'call' }, { agentId: 'a' }))
  await observer.flush()
  for (const [snapshot, agents, spent] of [
    [observer.snapshot(), SESSIONS + 1, SESSIONS + 1],
    [first, SESSIONS, SESSIONS],
  ]) {
    assert.deepEqual(
      [snapshot.agents.length, calls(snapshot.agents), calls(snapshot.sessions)],
      [agents, spent, spent],
    )
  }
})

test('only the rows that have changed are made anew, whatever was done to the earlier list', async (t) => {
  const { observer } = await withManySessions(t)
  const earlier = new Set(observer.snapshot().sessions.splice(0))
  observer.record('Ripley', 's7', usage())
  await observer.flush()
  const made = observer.snapshot().sessions.filter((row) => !earlier.has(row))
  assert.deepEqual(
    made.map((row) => [row.sessionId, row.apiCalls]),
    [['s7', 2]],
  )
})

test('batches that share a survey of the folder still have the latest ones as their history', async (t) => {
  const { observer, record, dir } = observe(t)
  for (let batch = 0; batch < 70; batch++) {
    record(usage({ inputTokens: batch, outputTokens: 0 }))
    await observer.startBatch(`b${batch}`)
    await untilLogged(path.join(dir, `b${batch}.jsonl`), 'observe.history')
  }
  const log = path.join(dir, 'b69.jsonl')
  const { data } = jsonLines(fs.readFileSync(log, 'utf8')).find(({ type }) => type === 'observe.history')
  assert.deepEqual([data.medians.Ripley.batches, data.medians.Ripley.tokens], [20, 59])
})
