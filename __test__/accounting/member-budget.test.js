'use strict'

const assert = require('node:assert/strict')
const { describe, it } = require('node:test')
const { setImmediate } = require('node:timers/promises')
const { closeAndReread, event, observe, usage } = require('../support/observer.js')
const { configured, inFolder } = require('../support/project.js')
const { pluck } = require('../support/values.js')

/** An attached session of the agent `squad`, which notes each sub-agent that it is asked to cancel. */
function team(t, budget, options) {
  const observed = observe(t, { budget: budget && { action: 'abort', ...budget }, ...options })
  const [told, asked] = [[], []]
  let send
  const cancel = async ({ id }) => (asked.push(id), { cancelled: true })
  const session = { sessionId: 's', on: (listener) => (send = listener), rpc: { tasks: { cancel } } }
  session.abort = () => asked.push('everyone')
  observed.observer.on('budget', ({ message }) => told.push(message)).attach(session, 'squad')
  return {
    ...observed,
    session,
    told,
    send,
    spawn(name, agentId, parent) {
      const toolCallId = `call of ${agentId}`
      send(
        event(
          'tool.execution_start',
          { toolCallId, toolName: 'task', arguments: { name } },
          { agentId: parent },
        ),
      )
      send(event('subagent.started', { toolCallId, parentId: parent }, { agentId }))
    },
    spend: (agentId, cents, data) =>
      send(usage({ copilotUsage: { totalNanoAiu: cents * 1e9 }, ...data }, { agentId })),
    end: (agentId, cancelled) => send(event('subagent.completed', { cancelled }, { agentId })),
    /** Who was to be stopped since the last call. */
    async stopped() {
      await observed.observer.flush()
      return [...new Set(asked.splice(0))]
    },
  }
}

const rows = ({ budgets }) => budgets.map(({ agentName, spent, limit }) => [agentName, spent, limit])

describe("a member's budget", () => {
  for (const [how, budget, options] of [
    ['by its name, in any letter case', { agents: { DALLAS: { perAgentUsd: 0.1 } } }],
    ['for each member', { perSubagentUsd: 0.1 }],
    ['in tokens', { perSubagentTokens: 2200 }],
    ['under metadata capture', { perSubagentUsd: 0.1 }, { capture: 'metadata' }],
  ]) {
    it(`${how} covers all its spawns, and stops that member alone`, async (t) => {
      const { observer, spawn, spend, end, stopped } = team(t, budget, options)
      spawn('ripley', 'r')
      spawn('dallas', 'd1')
      spend('r', 6)
      spend('d1', 6)
      end('d1')
      spawn('Dallas', 'd2')
      assert.deepEqual(await stopped(), [])
      spend('d2', 6)
      assert.deepEqual(await stopped(), ['d2'])
      end('d2', true)
      spawn('dallas', 'd3')
      assert.deepEqual(await stopped(), ['d3'])
      end('d3', true)
      end('r')
      const { agents } = await closeAndReread(observer)
      assert.deepEqual(
        agents.slice(1).map(({ status, activity }) => [status, activity]),
        [
          ['completed', null],
          ['completed', null],
          ['aborted', 'over budget'],
          ['aborted', 'over budget'],
        ],
      )
    })
  }

  it('is lifted by an override, and is apart from the limit of each agent', async (t) => {
    const budget = { perAgentUsd: 5, perSubagentUsd: 0.1, agents: { ripley: { perAgentUsd: 1 } } }
    const { observer, spawn, spend, stopped, told } = team(t, budget)
    spawn('ripley', 'r')
    spawn('dallas', 'd')
    spend('r', 20)
    spend('d', 8)
    assert.deepEqual(
      [await stopped(), told],
      [[], ['dallas has used $0.0800, 80% of its budget of $0.1000.']],
    )
    const summary = await observer.close()
    assert.deepEqual(rows(summary), [
      ['squad', 0.28, 5],
      ['dallas', 0.08, 0.1],
      ['ripley', 0.2, 1],
    ])
    assert.deepEqual(pluck(summary.budgets, 'isSubagent'), [undefined, true, true])
  })

  it('covers and stops the sub-agents that the member starts', async (t) => {
    const { observer, spawn, spend, end, stopped } = team(t, { agents: { dallas: { perAgentUsd: 0.1 } } })
    spawn('dallas', 'd')
    spawn('helper', 'h1', 'd')
    spawn('helper', 'h2')
    spend('h1', 10)
    assert.deepEqual(await stopped(), ['d', 'h1'])
    // The runtime ends the helper too, and may not say so.
    end('d', true)
    await observer.flush()
    const aborted = observer.snapshot().agents.filter(({ status }) => status === 'aborted')
    assert.deepEqual(pluck(aborted, 'activity'), ['over budget', 'dallas is over budget'])
  })

  it('is shared with an agent of the same name', async (t) => {
    const { observer, spawn, spend, stopped } = team(t, { agents: { dallas: { perAgentUsd: 0.1 } } })
    observer.record('Dallas', 'own', usage({ copilotUsage: { totalNanoAiu: 6e9 } }))
    observer.record('Dallas', 'own', event('session.idle'))
    spawn('dallas', 'd')
    spend('d', 6)
    assert.deepEqual([await stopped(), rows(await observer.close())], [['d'], [['Dallas', 0.12, 0.1]]])
  })

  it("lets a member's last answer through, and stops it if it goes on", async (t) => {
    const { spawn, spend, send, stopped } = team(t, { perSubagentUsd: 0.1 })
    spawn('dallas', 'd')
    spend('d', 20, { finishReason: 'stop' })
    assert.deepEqual(await stopped(), [])
    send(event('model.call_start', {}, { agentId: 'd' }))
    assert.deepEqual(await stopped(), ['d'])
  })

  it('only warns unless it is set to abort', async (t) => {
    const { spawn, spend, stopped, told } = team(t, { perSubagentUsd: 0.1, action: 'warn' })
    spawn('dallas', 'd')
    spend('d', 20)
    assert.deepEqual(
      [await stopped(), told],
      [[], ['dallas has reached its budget of $0.1000 with $0.2000.']],
    )
  })

  it('holds in a reopened batch, for what was spent before it was set too', async (t) => {
    const first = team(t)
    first.spawn('dallas', 'd1')
    first.spend('d1', 20)
    await first.observer.close()
    const { spawn, stopped } = team(t, { perSubagentUsd: 0.1 }, { dir: first.dir })
    spawn('dallas', 'd2')
    assert.deepEqual(await stopped(), ['d2'])
  })

  it('can be neither lifted nor hidden by the config file', async (t) => {
    const cwd = configured({
      budget: { agents: { DALLAS: { perAgentUsd: 9 } } },
      redact: ['(?i)dallas', 'd1'],
    })
    const { spawn, spend, stopped } = inFolder(cwd, () =>
      team(t, { agents: { Dallas: { perAgentUsd: 0.1 } } }),
    )
    spawn('dallas', 'd1')
    spend('d1', 20)
    assert.deepEqual(await stopped(), ['d1'])
  })

  it("warns if the runtime can't cancel a sub-agent", async (t) => {
    const { session, spawn, spend, stopped, warnings, observer } = team(t, { perSubagentUsd: 0.1 })
    delete session.rpc
    spawn('dallas', 'd')
    for (let call = 0; call < 2; call++) {
      spend('d', 20)
      assert.deepEqual(await stopped(), [])
    }
    await observer.flush()
    assert.deepEqual(pluck(warnings, 'code'), ['budget_unenforced'])
  })

  for (const cancelled of [true, false]) {
    it(`warns if a member pays on after a cancel that answered ${cancelled}`, async (t) => {
      const { session, spawn, spend, warnings, observer } = team(t, { perSubagentUsd: 0.1 })
      session.rpc.tasks.cancel = async () => ({ cancelled })
      spawn('dallas', 'd')
      const seen = []
      for (let call = 0; call < 5; call++) {
        spend('d', 20)
        await observer.flush()
        await setImmediate()
        await observer.flush()
        seen.push(warnings.length)
      }
      assert.deepEqual([seen, warnings[0].code], [[0, 0, 0, 1, 1], 'budget_unenforced'])
    })
  }

  it('mentions at the end the names that matched nobody', async (t) => {
    const limit = { perAgentUsd: 1 }
    const { observer, spawn, warnings } = team(t, { agents: { Dallas: limit, dalas: limit, SQUAD: limit } })
    spawn('dallas', 'd')
    await observer.flush()
    assert.deepEqual(warnings, [])
    const message = 'No agent or sub-agent had a name that the budget lists: dalas.'
    const expected = [{ code: 'budget_unmatched', message }]
    assert.deepEqual([(await closeAndReread(observer)).warnings, warnings], [expected, expected])
  })
})
