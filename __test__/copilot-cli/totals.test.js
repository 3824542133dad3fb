'use strict'

// Older runtimes log usage only as running totals, at a shutdown or a checkpoint. A leg is the part of a session
// from its start or a resume to the next shutdown or kill.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { run } = require('../support/command.js')
const { costs } = require('../support/observer.js')
const { RuntimeLog, metric, running } = require('../support/runtime-log.js')

const ended = (log) => summarize(log.write())
const gpt = (...figures) => ({ 'gpt-4.1': metric(...figures) })
const understated = ({ agents }) =>
  agents.filter((row) => row.hasUnattributedUsage).map((row) => row.agentName)

/** Calls, those without usage, input tokens, dollars, and where the dollars came from. */
const figures = ({ totals }) =>
  ['apiCalls', 'callsWithoutUsage', 'inputTokens', 'estimatedCost', 'costSource'].map((key) => totals[key])

describe('until a shutdown', () => {
  test('calls are counted, and their usage is unknown', async () => {
    const summary = await running(new RuntimeLog().prompt().delegate('ripley').turn())
    assert.deepEqual([figures(summary), summary.warnings], [[3, 3, 0, null, 'unavailable'], []])
  })

  test('the last checkpoint is the cost, and a lower bound once more calls follow', async () => {
    const log = new RuntimeLog().prompt().turn().checkpoint(2).prompt().turn().checkpoint(5)
    assert.deepEqual(figures(await running(log)), [2, 2, 0, 0.05, 'billed'])
    log.prompt().tool('bash', {})
    assert.deepEqual(figures(await running(log)), [3, 3, 0, 0.05, 'partial'])
    assert.deepEqual(figures(await ended(log)), [3, 3, 0, 0.05, 'partial'])
    assert.deepEqual(costs(await ended(log)), { squad: 0.05 })
  })

  test("a team's checkpoint is unattributed, until a shutdown splits it", async () => {
    const log = new RuntimeLog().prompt().delegate('ripley').turn().checkpoint(5)
    assert.deepEqual(costs(await running(log)), { squad: null, ripley: null, unattributed: 0.05 })
    assert.deepEqual(understated(await running(log)), ['squad', 'ripley'])
    const { stdout } = await run(['summary', log.write()])
    assert.match(stdout, /unattributed +0 +unknown +unknown +\$0\.0500/)
    const agentMetrics = {
      main: { modelMetrics: gpt(2, 20, 2, 2) },
      ripley: { modelMetrics: gpt(1, 10, 1, 3) },
    }
    const summary = await ended(log.shutdown(gpt(3, 30, 3, 5), { credits: 5, agentMetrics }))
    assert.deepEqual([costs(summary), understated(summary)], [{ squad: 0.02, ripley: 0.03 }, []])
    assert.deepEqual([figures(summary), summary.warnings], [[3, 0, 30, 0.05, 'billed'], []])
  })
})

describe("a shutdown's totals", () => {
  test('are unattributed where a team worked and they name no agent', async () => {
    const log = new RuntimeLog().prompt().delegate('ripley').turn()
    const summary = await ended(log.shutdownWith(3, 30, 3, 5))
    assert.deepEqual(costs(summary), { squad: null, ripley: null, unattributed: 0.05 })
    assert.deepEqual([figures(summary), summary.warnings], [[3, 0, 30, 0.05, 'billed'], []])
  })

  test("leave unattributed what the agents' figures don't cover", async () => {
    const log = new RuntimeLog().prompt().delegate('ripley').turn()
    log.shutdown(gpt(3, 30, 3, 5), { credits: 5, agentMetrics: { main: { modelMetrics: gpt(2, 20, 2, 2) } } })
    assert.deepEqual(costs(await ended(log)), { squad: 0.02, ripley: null, unattributed: 0.03 })
    assert.deepEqual(understated(await ended(log)), ['ripley'])
  })

  test("that are unattributed leave the members' figures unknown, and add no agent", async () => {
    const log = new RuntimeLog().prompt().delegate('ripley').turn().shutdownWith(3, 30, 3, 5)
    const { stdout } = await run(['summary', log.write()])
    assert.match(stdout, /\b2 agents/)
    assert.match(stdout, /ripley( +unknown){4}\n/)
    assert.equal(stdout.match(/unattributed/g).length, 1)
  })

  test('that are unattributed have a cost in a replay, but no status and no lane', async () => {
    const file = new RuntimeLog().prompt().delegate('ripley').turn().checkpoint(5).write()
    const { stdout } = await run(['replay', file, '--speed', '1000'])
    assert.match(stdout, /unattributed · .*\$0\.0500\n/)
    assert.doesNotMatch(stdout, /unattributed.*completed/)
    assert.match((await run(['timeline', file])).stdout, /^(?![^]*unattributed)[^]*ripley/)
  })

  test("that are unattributed make a member's cost in another leg a lower bound", async () => {
    const log = new RuntimeLog().prompt().turn().shutdownWith(1, 10, 1, 2)
    log.resume().prompt().delegate('ripley').turn().shutdownWith(4, 40, 4, 7)
    const { agents, totals } = await ended(log)
    assert.deepEqual([agents[0].estimatedCost, agents[0].costSource], [0.02, 'partial'])
    assert.deepEqual([totals.estimatedCost, totals.costSource], [0.07, 'billed'])
  })

  test('are billed when only the whole session has credits', async () => {
    const models = { ...gpt(1, 10, 1), 'claude-haiku-4.5': metric(1, 10, 1) }
    const summary = await ended(new RuntimeLog().prompt().turn().shutdown(models, { credits: 7 }))
    assert.deepEqual([figures(summary), summary.warnings], [[2, 0, 20, 0.07, 'billed'], []])
  })

  test('price the mean call, not the sum as one call', async () => {
    const cost = async (calls, inputTokens) => {
      const log = new RuntimeLog()
        .prompt()
        .turn()
        .shutdown({ 'gemini-2.5-pro': metric(calls, inputTokens, 0) })
      return (await ended(log)).totals.estimatedCost
    }
    const one = await cost(1, 100_000)
    assert.ok(Math.abs((await cost(10, 1_000_000)) - 10 * one) < 1e-9)
    assert.ok((await cost(1, 1_000_000)) > 11 * one, 'the model is tiered by input size')
  })

  test('of no tokens are calls without usage', async () => {
    const summary = await ended(new RuntimeLog().prompt().turn().shutdownWith(1, 0, 0))
    assert.deepEqual(figures(summary), [1, 1, 0, null, 'unavailable'])
  })

  test('are not charged to the last of several prompts', async () => {
    const log = new RuntimeLog().prompt().turn().prompt().turn().shutdownWith(2, 20, 2, 5)
    assert.deepEqual((await ended(log)).costliestPrompts, [])
  })
})

describe('across resumes', () => {
  const firstLeg = () => new RuntimeLog().prompt().turn().prompt().turn().shutdownWith(2, 200, 20, 2).resume()

  test('cumulative totals count once', async () => {
    const log = firstLeg().prompt().turn().checkpoint(3)
    assert.deepEqual(figures(await running(log)), [3, 1, 200, 0.03, 'billed'])
    log.shutdownWith(3, 300, 30, 3).resume().shutdownWith(3, 300, 30, 3)
    assert.deepEqual(figures(await ended(log)), [3, 0, 300, 0.03, 'billed'])
  })

  for (const calls of [1, 2, 5]) {
    test(`totals that restart add up, with ${calls} calls after 2`, async () => {
      const log = firstLeg()
      for (let call = 0; call < calls; call++) log.prompt().turn()
      log.shutdownWith(calls, calls * 100, calls * 10, calls)
      const all = calls + 2
      assert.deepEqual(figures(await ended(log)), [all, 0, all * 100, all / 100, 'billed'])
    })
  }

  for (const [how, credits] of [
    ['carries on from', 7],
    ['forgets', 3],
  ]) {
    test(`a killed leg's checkpoint counts once when the runtime ${how} it`, async () => {
      const log = firstLeg().prompt().turn().checkpoint(6).resume().prompt().turn()
      log.shutdown(gpt(3, 300, 30, 3), { credits })
      assert.deepEqual(figures(await ended(log)), [4, 1, 300, 0.07, 'billed'])
    })
  }

  test('calls that were itemised are not taken from the totals again', async () => {
    const log = firstLeg().prompt().turn({ credits: 4 }).resume().shutdownWith(3, 1200, 120, 6)
    assert.deepEqual(figures(await ended(log)), [3, 0, 1200, 0.06, 'billed'])
  })
})

describe("a compaction's credits count once", () => {
  const compactionTokensUsed = {
    model: 'gpt-4.1',
    inputTokens: 50,
    outputTokens: 5,
    copilotUsage: { totalNanoAiu: 1e9 },
  }
  for (const [when, trigger, ofModel, ofSession] of [
    ["a manual one is in the session's total", 'manual', 2, 3],
    ["a manual one is in the model's total too", undefined, 3, 3],
    ['an automatic one is in neither', 'threshold', 2, 2],
  ]) {
    test(`when ${when}`, async () => {
      const log = new RuntimeLog().prompt().turn()
      log.add('session.compaction_complete', { trigger, compactionTokensUsed }).checkpoint(ofSession)
      assert.equal((await running(log)).totals.estimatedCost, 0.03)
      log.shutdown(gpt(1, 100, 10, ofModel), { credits: ofSession })
      assert.deepEqual(figures(await ended(log)), [2, 0, 150, 0.03, 'billed'])
    })
  }
})

describe('totals that have lost earlier calls', () => {
  const says = (outputTokens) => ({ message: { outputTokens } })

  test("are filled up from the log's answers, and leave the input a lower bound", async () => {
    const log = new RuntimeLog().prompt().turn(says(300)).turn(says(300)).checkpoint(4)
    log
      .prompt()
      .turn(says(100))
      .checkpoint(5)
      .shutdown(gpt(1, 1000, 100, 1), { credits: 5 })
    const summary = await ended(log)
    assert.deepEqual([figures(summary), summary.totals.outputTokens], [[3, 2, 1000, 0.05, 'billed'], 700])
  })

  test('leave the cost a lower bound when their credits have lost them too', async () => {
    const log = new RuntimeLog().prompt().turn().prompt().turn().shutdownWith(1, 1000, 100, 1)
    assert.deepEqual(figures(await ended(log)), [2, 1, 1000, 0.01, 'partial'])
  })

  test('add to the checkpoint before them when they restart within a leg', async () => {
    const log = new RuntimeLog().prompt().turn().checkpoint(300).prompt().turn().checkpoint(500)
    log.add('session.compaction_complete', { trigger: 'threshold' }).prompt().turn().checkpoint(20)
    assert.deepEqual(figures(await running(log)), [3, 3, 0, 5.2, 'partial'])
    log.shutdownWith(1, 1000, 100, 20)
    assert.deepEqual(figures(await ended(log)), [3, 2, 1000, 5.2, 'partial'])
  })

  test('give way to a larger checkpoint that may hold the same calls', async () => {
    const log = new RuntimeLog().prompt().turn().turn().checkpoint(5).prompt().turn()
    log.shutdownWith(2, 2000, 200, 3)
    assert.deepEqual(figures(await ended(log)), [3, 1, 2000, 0.05, 'partial'])
  })

  test('of premium requests add up over legs', async () => {
    const log = new RuntimeLog().prompt().turn()
    log.shutdown(gpt(1, 1000, 100), { totalPremiumRequests: 3 })
    log.resume().prompt().turn()
    log.shutdown(gpt(1, 900, 90), { totalPremiumRequests: 1 })
    log.resume().prompt().turn()
    log.shutdown(gpt(2, 1800, 180), { totalPremiumRequests: 2 })
    assert.equal((await ended(log)).sessions[0].shutdown.totalPremiumRequests, 5)
  })
})

describe('without any totals', () => {
  test("the output is that of the answers, each call's once", async () => {
    const log = new RuntimeLog().prompt().turn({ message: { outputTokens: 4000 } })
    log.answer({ message: { outputTokens: 6000, apiCallId: 'a', chunkIndex: 0 } })
    log
      .add('assistant.message', { outputTokens: 6000, apiCallId: 'a', chunkIndex: 1 })
      .add('assistant.turn_end')
    const { totals } = await ended(log)
    assert.deepEqual([totals.apiCalls, totals.outputTokens], [2, 10_000])
  })

  test('an answer outside any turn is a call, and never "nothing spent"', async () => {
    const file = new RuntimeLog().prompt().add('assistant.message', { content: 'Done.' }).write()
    assert.match(
      (await run(['summary', file])).stdout,
      /finished\n.*1 model call · cost tracking unavailable/,
    )
  })

  test('credits without a call are not "nothing spent" either', async () => {
    assert.match((await run(['summary', new RuntimeLog().checkpoint(3).write()])).stdout, /\$0\.0300 billed/)
  })
})

test('a compaction after the last checkpoint adds to it', async () => {
  const compactionTokensUsed = { inputTokens: 50, outputTokens: 5, copilotUsage: { totalNanoAiu: 5e9 } }
  const log = new RuntimeLog().prompt().turn().checkpoint(10)
  log.add('session.compaction_complete', { trigger: 'manual', compactionTokensUsed })
  assert.equal((await running(log)).totals.estimatedCost, 0.15)
})

test("a killed leg counts once when the next leg's totals hold its calls too", async () => {
  const log = new RuntimeLog().prompt().turn().checkpoint(1).resume().prompt().turn()
  log.shutdownWith(2, 200, 20, 3)
  assert.deepEqual(figures(await ended(log)), [2, 1, 200, 0.03, 'billed'])
})
