'use strict'

const assert = require('node:assert/strict')
const { describe, it } = require('node:test')
const { createObserver } = require('squad-observe')
const { run } = require('../support/command.js')
const { closeAndReread, event, observe, scratch, usage } = require('../support/observer.js')
const { configured, inFolder } = require('../support/project.js')
const { pluck } = require('../support/values.js')

/** A call that was billed this many cents. */
const cents = (count, envelope) => usage({ copilotUsage: { totalNanoAiu: count * 1e9 } }, envelope)

function withBudget(t, budget, options) {
  const observed = observe(t, { budget, ...options })
  const events = []
  observed.observer.on('budget', (told) => events.push(told))
  const heard = async () => {
    await observed.observer.flush()
    return events.map(({ agentName, level, spent }) => [agentName, level, spent])
  }
  return { ...observed, events, heard }
}

describe('a budget', () => {
  it('fires once at 80% and once at the limit', async (t) => {
    const { observer, events, heard } = withBudget(t, { perAgentUsd: 0.1 })
    for (let call = 0; call < 15; call++) observer.record('Ripley', 's1', cents(1))
    assert.deepEqual(await heard(), [
      ['Ripley', 'warning', 0.08],
      ['Ripley', 'exceeded', 0.1],
    ])
    assert.equal(events[0].message, 'Ripley has used $0.0800, 80% of its budget of $0.1000.')
    assert.deepEqual((await closeAndReread(observer)).budgets, [
      { agentName: 'Ripley', unit: 'usd', limit: 0.1, spent: 0.15, level: 'exceeded', action: 'warn' },
    ])
  })

  it('tells only of the limit when one call passes both thresholds', async (t) => {
    const { observer, heard } = withBudget(t, { perAgentUsd: 0.1 })
    observer.record('Ripley', 's1', cents(11))
    observer.record('Ripley', 's1', cents(1))
    assert.deepEqual(await heard(), [['Ripley', 'exceeded', 0.11]])
  })

  it('marks a spend that is an estimate or a lower bound, in its message and in the summary', async (t) => {
    const unmeasured = usage({ inputTokens: undefined, outputTokens: undefined })
    for (const [budget, calls, spent] of [
      [{ perAgentUsd: 0.002 }, [cents(1)], '$0.0100'],
      [{ perAgentUsd: 0.002 }, [usage()], '~$0.0028'],
      [{ perAgentUsd: 0.003 }, [usage()], '~$0.0028'],
      [{ perAgentUsd: 0.002 }, [unmeasured, usage()], '≥$0.0028'],
      [{ perAgentTokens: 1000 }, [usage()], '1,100'],
      [{ perAgentTokens: 1000 }, [unmeasured, usage()], '≥1,100'],
    ]) {
      const { observer, events, log } = withBudget(t, budget)
      for (const call of calls) observer.record('Ripley', 's1', call)
      await closeAndReread(observer)
      const { stdout } = await run(['summary', log])
      for (const text of [events.at(-1).message, stdout.match(/Budgets[^]*?Ripley.*/)[0]]) {
        assert.ok(text.includes(` ${spent}`), `${spent} in ${text}`)
      }
    }
  })

  it("covers an agent's sub-agents, compaction and other sessions, and no teammate", async (t) => {
    const { observer, heard } = withBudget(t, { perAgentTokens: 3300, warnAt: 1 })
    const compactionTokensUsed = { model: 'gpt-4.1', inputTokens: 1000, outputTokens: 100 }
    observer.record('Dallas', 's0', usage())
    observer.record('Ripley', 's1', usage({}, { agentId: 'helper' }))
    observer.record('Ripley', 's1', event('session.compaction_complete', { compactionTokensUsed }))
    assert.deepEqual(await heard(), [])
    observer.record('Ripley', 's2', usage())
    assert.deepEqual(await heard(), [['Ripley', 'exceeded', 3300]])
  })

  it("takes overrides by name, which don't lift the batch's limit", async (t) => {
    const agents = { Ripley: { perAgentUsd: 5 } }
    const { observer, heard } = withBudget(t, { perAgentUsd: 0.02, perBatchUsd: 0.06, warnAt: 1, agents })
    observer.record('Dallas', 's1', cents(3))
    observer.record('Ripley', 's2', cents(3))
    assert.deepEqual(await heard(), [
      ['Dallas', 'exceeded', 0.03],
      [null, 'exceeded', 0.06],
    ])
  })

  for (const [what, budget, call] of [
    ['in dollars warns at once of a call with no price', { perAgentUsd: 1 }, { model: 'our-own' }],
    [
      'in tokens warns at once of a call with no usage',
      { perAgentTokens: 9000 },
      { inputTokens: undefined, outputTokens: undefined },
    ],
  ]) {
    it(what, async (t) => {
      const { observer, heard, warnings } = withBudget(t, budget)
      observer.record('Ripley', 's1', usage(call))
      observer.record('Ripley', 's1', usage(call))
      assert.deepEqual(await heard(), [['Ripley', 'unknown', null]])
      assert.equal(warnings.filter(({ code }) => code === 'budget_unmeasured').length, 1)
      await closeAndReread(observer)
    })
  }

  it('keeps its spend in a reopened batch, and fires only for a level that is new', async (t) => {
    const dir = scratch()
    const reopen = async (perAgentUsd, spend) => {
      const { observer, heard } = withBudget(t, { perAgentUsd }, { dir })
      observer.record('Ripley', 's1', cents(spend))
      const told = await heard()
      await closeAndReread(observer)
      return told
    }
    assert.deepEqual(await reopen(0.1, 9), [['Ripley', 'warning', 0.09]])
    assert.deepEqual(await reopen(0.1, 2), [['Ripley', 'exceeded', 0.11]])
    assert.deepEqual(await reopen(0.1, 2), [])
    assert.deepEqual(await reopen(0.2, 4), [['Ripley', 'warning', 0.17]])
  })

  it('starts afresh with the next batch', async (t) => {
    const { observer, heard } = withBudget(t, { perBatchUsd: 0.02, warnAt: 1 })
    observer.record('Ripley', 's1', cents(2))
    await observer.startBatch()
    observer.record('Ripley', 's1', cents(1))
    assert.equal((await heard()).length, 1)
    assert.equal(observer.snapshot().budgets[0].spent, 0.01)
  })

  it('warns once that it cannot abort a session that is only recorded', async (t) => {
    const { observer, warnings } = withBudget(t, { perAgentUsd: 0.01, action: 'abort' })
    observer.record('Ripley', 's1', cents(2))
    observer.record('Ripley', 's1', cents(2))
    await observer.flush()
    await observer.flush()
    assert.deepEqual(pluck(warnings, 'code'), ['budget_unenforced'])
  })

  it('aborts no idle session, and holds the next prompt until its aborts are answered', async (t) => {
    const { observer } = withBudget(t, { perAgentUsd: 0.01, action: 'abort' })
    const [calls, answer] = [[], {}]
    const answered = new Promise((resolve) => (answer.give = resolve))
    let deliver
    const session = {
      sessionId: 's1',
      on: (handler) => (deliver = handler),
      send: async (prompt) => calls.push(prompt),
      abort: () => calls.push('abort') && answered,
    }
    observer.attach(session, 'Ripley')
    const after = async (...events) => {
      events.forEach((each) => deliver(each))
      await observer.flush()
      return calls.splice(0)
    }
    assert.deepEqual(await after(cents(2), event('session.idle')), [])
    assert.deepEqual(await after(event('user.message')), ['abort'])
    await session.send('from a hook')
    assert.deepEqual(await after(event('session.idle')), ['from a hook'])
    const sent = [session.send('one'), session.send('two')]
    assert.deepEqual(await after(), [])
    answer.give()
    await Promise.all(sent)
    assert.deepEqual(calls, ['one', 'two'])
  })

  it('comes from .squad/config.json, and the stricter of it and the options holds', async (t) => {
    const budget = { perAgentUsd: 1, perBatchUsd: 2, agents: { Ripley: { perAgentUsd: 3 } } }
    const cwd = configured({ budget })
    const limits = async (given) => {
      const { observer } = inFolder(cwd, () => withBudget(t, given))
      for (const name of ['Dallas', 'Ripley']) observer.record(name, name, cents(1))
      return (await observer.close()).budgets.map(({ limit, action }) => `${limit} ${action}`)
    }
    assert.deepEqual(await limits(undefined), ['2 warn', '1 warn', '3 warn'])
    assert.deepEqual(await limits({ perBatchUsd: 9, action: 'abort' }), ['2 abort', '1 abort', '3 abort'])
    assert.deepEqual(await limits(false), [])
  })

  it('is refused with the name of the key at fault', () => {
    for (const [budget, key] of [
      [{ perAgentUsd: 0 }, 'perAgentUsd'],
      [{ perBatchTokens: '5k' }, 'perBatchTokens'],
      [{ warnAt: 80 }, 'warnAt'],
      [{ action: 'stop' }, 'action'],
      [{ perAgent: 1 }, 'perAgent'],
      [{ agents: { Ripley: 5 } }, 'agents.Ripley'],
      [{ agents: { Ripley: { perBatchUsd: 1 } } }, 'agents.Ripley.perBatchUsd'],
    ]) {
      const names = (error) => error instanceof TypeError && error.message.includes(`\`budget.${key}\``)
      assert.throws(() => createObserver({ enabled: true, dir: scratch(), budget }), names)
    }
  })
})
