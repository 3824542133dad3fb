'use strict'

// A fork's log begins with a copy of its parent's events, whose cost belongs to the parent. Likewise, --since counts
// only what was spent within its period.

const assert = require('node:assert/strict')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { run, runJson } = require('../support/command.js')
const { call } = require('../support/every-way.js')
const { DAY_MS, logFile } = require('../support/logs.js')
const { scratch } = require('../support/observer.js')
const { project } = require('../support/project.js')
const { RuntimeLog } = require('../support/runtime-log.js')

function homeOf(...logs) {
  const home = scratch()
  for (const log of logs) log.write({ home })
  return { home, env: { COPILOT_HOME: home } }
}

/** Each session's cost by its id, and their total. */
async function listed({ env }, ...more) {
  const { batches, total } = await runJson(['list', '--copilot', '--all', ...more], { env })
  return {
    ...Object.fromEntries(batches.map((row) => [row.batchId, row.estimatedCost])),
    total: total.estimatedCost,
  }
}

for (const [runtime, itemises] of [
  ['a usage record for each call', true],
  ['only totals', false],
]) {
  describe(`with ${runtime}`, () => {
    /** A prompt that costs `credits`, and the shutdown with the session's totals. */
    const spend = (log, credits, allCalls, allCredits) =>
      log
        .prompt()
        .turn({ credits: itemises && credits })
        .shutdownAfter(allCalls, allCredits)

    function family() {
      const parent = spend(new RuntimeLog({ id: 'parent' }), 100, 1, 100)
      const first = spend(parent.fork('first'), 10, 2, 110)
      spend(parent.resume(), 20, 2, 120)
      const second = spend(parent.fork('second'), 1, 3, 121)
      return { parent, first, second, grandchild: spend(first.fork('grandchild'), 3, 3, 113) }
    }

    test('each fork costs what it spent itself', async () => {
      const expected = { parent: 1.2, first: 0.1, second: 0.01, grandchild: 0.03, total: 1.34 }
      assert.deepEqual(await listed(homeOf(...Object.values(family()))), expected)
    })

    test('the calls of a parent that is gone count once, for the oldest fork that has them', async () => {
      const { first, second, grandchild } = family()
      const expected = { first: 1.1, second: 0.21, grandchild: 0.03, total: 1.34 }
      assert.deepEqual(await listed(homeOf(first, second, grandchild)), expected)
      assert.deepEqual(await listed(homeOf(grandchild)), { grandchild: 1.13, total: 1.13 })
    })

    test("a fork's summary, gate, timeline and copy leave out its parent's calls", async () => {
      const { home, env } = homeOf(...Object.values(family()))
      const gate = ['summary', '--copilot', 'second', '--max-cost', '0.02', '--fail-on', 'mismatch,crash']
      const { totals, sessions } = await runJson(gate, { env })
      assert.deepEqual(
        [totals.apiCalls, sessions[0].validation.status],
        [1, itemises ? 'match' : 'unavailable'],
      )
      const { steps } = await runJson(['timeline', '--copilot', 'second'], { env })
      assert.deepEqual(
        steps.flatMap(({ cost }) => cost ?? []),
        [0.01],
      )
      const copy = path.join(home, 'copy.jsonl')
      await run(['export', '--copilot', 'second', '-o', copy], { env })
      assert.deepEqual((await summarize(copy)).totals, totals)
    })

    test('a file that holds the whole family counts each call once, in any order', async () => {
      const texts = Object.values(family()).map(({ text }) => text)
      for (const order of [texts, texts.toReversed()]) {
        assert.equal((await summarize(logFile(order.join('')))).totals.estimatedCost, 1.34)
      }
    })

    test('--since holds only the later leg of a session that began a month ago', async () => {
      const monthAgo = Date.now() - 30 * DAY_MS
      const resumed = spend(new RuntimeLog({ id: 'resumed', at: monthAgo }), 100, 1, 100).wait(29 * DAY_MS)
      const looked = spend(new RuntimeLog({ id: 'looked', at: monthAgo }), 7, 1, 7).wait(29 * DAY_MS)
      const home = homeOf(spend(resumed.resume(), 5, 2, 105), looked.resume().shutdownAfter(1, 7))
      assert.deepEqual(await listed(home, '--since', '7d'), { resumed: 0.05, total: 0.05 })
      assert.equal((await listed(home, '--since', '60d')).total, 1.12)
    })
  })
}

test('a fork that is made in the middle of a session agrees with its totals', async () => {
  const parent = new RuntimeLog({ id: 'parent' })
    .prompt()
    .delegate('ripley', { credits: 1 })
    .turn({ credits: 1 })
  const fork = parent.fork('fork').prompt().turn({ credits: 5 }).shutdownAfter(4, 8)
  const { agents, sessions } = await runJson(['summary', '--copilot', 'fork'], homeOf(parent, fork))
  assert.deepEqual(
    agents.map((row) => [row.agentName, row.estimatedCost]),
    [['squad', 0.05]],
  )
  assert.equal(sessions[0].validation.status, 'match')
})

test("a fork of an open session with only totals leaves out its parent's checkpoint, or else its share", async () => {
  const costOfFork = async (parent) => {
    const fork = parent.fork('fork').prompt().turn().shutdownAfter(2, 110)
    const { totals } = await runJson(['summary', '--copilot', 'fork'], homeOf(parent, fork))
    return [totals.apiCalls, totals.estimatedCost, totals.costSource]
  }
  assert.deepEqual(await costOfFork(new RuntimeLog().prompt().turn().checkpoint(100)), [1, 0.1, 'billed'])
  assert.deepEqual(await costOfFork(new RuntimeLog().prompt().turn()), [1, 0.55, 'estimated'])
})

test('totals that come within the period for calls before it are shared out, as an estimate', async () => {
  const log = new RuntimeLog({ at: Date.now() - 30 * DAY_MS }).prompt().turn().turn().turn()
  log
    .wait(29 * DAY_MS)
    .prompt()
    .turn()
    .shutdownAfter(4, 40)
  const { total } = await runJson(['list', '--copilot', '--all', '--since', '7d'], homeOf(log))
  assert.deepEqual([total.estimatedCost, total.costSource], [0.1, 'estimated'])
})

test('--since holds the later part of a batch of our own', async () => {
  const dir = scratch()
  const at = (days, credits) => call({ credits }, { ts: Date.now() - days * DAY_MS })
  logFile([at(30, 100), at(1, 5)], path.join(dir, 'long.jsonl'))
  const { batches } = await runJson(['list', '--dir', dir, '--since', '7d'])
  assert.deepEqual(
    batches.map((row) => [row.batchId, row.apiCalls, row.estimatedCost]),
    [['long', 1, 0.05]],
  )
})

test('a session in the flat layout of the first versions is found, and once', async () => {
  const log = new RuntimeLog({ id: 'flat' }).prompt().turn({ credits: 2 })
  const folder = homeOf()
  project({ 'session-state/flat.jsonl': log.text }, folder.home)
  assert.deepEqual(await listed(folder), { flat: 0.02, total: 0.02 })
  log.resume().prompt().turn({ credits: 1 }).write(folder)
  assert.deepEqual(await listed(folder), { flat: 0.03, total: 0.03 })
})
