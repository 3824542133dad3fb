'use strict'

const assert = require('node:assert/strict')
const { describe, it } = require('node:test')
const { tool } = require('../../examples/offline/index.js')
const { closeAndReread, observe, statuses, until, usage } = require('../support/observer.js')
const { delegation, onRealSdk } = require('../support/sdk.js')
const { pluck } = require('../support/values.js')

const files = { 'notes.md': 'Ship on Monday.\n' }
/** Every call has 1,100 tokens, which the price list puts at $0.0028. */
const defaults = { usage: { inputTokens: 1000, outputTokens: 100, cacheReadTokens: 0 } }
const HAND_OFFS = Array.from({ length: 25 }, (_, index) => `Hand off (${index})`)

/** `mayAnswer` says whether the runaway's next call gets an answer. One that gets none stays open until it is aborted. */
function scripts(workspace, mayAnswer) {
  const read = { tools: [tool('view', { path: workspace.path('notes.md') })] }
  const delegate = (mode) => delegation('digger', 'Run away', mode)
  return {
    runaway: { prompt: 'Run away', defaults, steps: () => (mayAnswer() ? read : { waitMs: 600_000 }) },
    teammate: { prompt: 'Read twice', defaults, steps: [read, read, { say: 'Read.' }] },
    thinker: { prompt: 'Think', steps: [{ say: 'Hm.', waitMs: 600_000 }] },
    sync: { prompt: 'Delegate sync', defaults, steps: [delegate('sync')] },
    background: { prompt: 'Delegate background', defaults, steps: [delegate('background')] },
    ...Object.fromEntries(
      HAND_OFFS.map((prompt) => [prompt, { prompt, defaults, steps: [delegate('background')] }]),
    ),
  }
}

/**
 * A model that answers at once races the abort, and a busy machine would decide how many calls it bills. So once
 * `allow(calls)` has been used up, the runaway gets no further answer, and its work ends only if the abort comes.
 */
async function start(t, budget) {
  let limit = { calls: Infinity, names: [] }
  const billed = (...names) => sdk.offline.model.bill(...names).apiCalls
  const sdk = await onRealSdk(t, {
    files,
    scripts: (workspace) => scripts(workspace, () => billed(...limit.names) < limit.calls),
    budget: { action: 'abort', ...budget },
  })
  /** Counts the calls of the named scripts, or of all. */
  const allow = (calls, ...names) => (limit = { calls: billed(...names) + calls, names })

  /** Runs `work`, and checks that the runaway is stopped after `allowed` calls: no sooner, and without another. */
  async function assertStopped(allowed, work) {
    const before = billed('runaway')
    allow(allowed, 'runaway')
    await work()
    assert.equal(billed('runaway') - before, allowed)
  }
  return { ...sdk, allow, assertStopped }
}

describe("a budget's abort, on the real SDK", () => {
  it('stops a runaway, also when it is prompted anew or resumed, while its teammate goes on', async (t) => {
    const { observer, offline, client, spawn, warnings, assertStopped } = await start(t, {
      perAgentUsd: 0.01,
    })
    const [ripley, dallas] = await Promise.all([spawn('Ripley'), spawn('Dallas')])
    const teammate = dallas.sendAndWait({ prompt: 'Read twice' })
    await assertStopped(4, () => ripley.sendAndWait({ prompt: 'Run away' }))
    await assertStopped(0, () => ripley.sendAndWait({ prompt: 'Go on' }))
    await ripley.disconnect()
    const resumed = await client.resumeSession(ripley.sessionId, offline.sessionOptions)
    await assertStopped(0, () => resumed.sendAndWait({ prompt: 'Go on' }))
    assert.equal((await teammate).data.content, 'Read.')
    await client.stop()

    const summary = await closeAndReread(observer)
    assert.deepEqual(statuses(summary), { Ripley: 'aborted', Dallas: 'completed' })
    assert.equal(summary.agents.find((row) => row.agentName === 'Ripley').activity, 'over budget')
    assert.deepEqual(
      summary.sessions.map(({ validation }) => validation.status),
      ['match', 'match'],
    )
    assert.deepEqual(warnings, [])
  })

  it('loses no prompt to a stop that comes after its turn has ended', async (t) => {
    const { observer, spawn } = await start(t, { perAgentTokens: 1 })
    const ripley = await spawn('Ripley')
    for (let prompt = 0; prompt < 30; prompt++) {
      const answer = ripley.sendAndWait({ prompt: 'Run away' })
      observer.record('Ripley', ripley.sessionId, usage())
      await Promise.all([answer, observer.flush()])
    }
  })

  it('loses no idle event to a stop that finds only a background sub-agent at work', async (t) => {
    const { observer, spawn } = await start(t, { perAgentTokens: 6 * 1100 })
    for (const prompt of HAND_OFFS) await (await spawn(prompt)).sendAndWait({ prompt })
    const subagents = (await observer.close()).agents.filter(({ depth }) => depth > 0)
    assert.deepEqual(
      pluck(subagents, 'status'),
      HAND_OFFS.map(() => 'aborted'),
    )
  })

  it('stops at the very first priced call, with a runtime that is already warm', async (t) => {
    const { offline, newClient, assertStopped } = await start(t, {})
    const client = newClient()
    await (await client.createSession(offline.sessionOptions)).sendAndWait({ prompt: 'Read twice' })
    const { observer } = observe(t, { budget: { perAgentUsd: 0.001, action: 'abort' } })
    const session = await observer.wrap(client).createSession(offline.sessionOptions)
    await assertStopped(1, () => session.sendAndWait({ prompt: 'Run away' }))
  })

  it('still holds in a reopened batch, for a session that is resumed without its name', async (t) => {
    const budget = { perAgentUsd: 0.005, action: 'abort' }
    const { observer, dir, offline, client, newClient, spawn, assertStopped } = await start(t, budget)
    const ripley = await spawn('Ripley')
    await ripley.sendAndWait({ prompt: 'Run away' })
    await client.stop()
    await observer.close()

    const { observer: reopened } = observe(t, { dir, budget })
    const told = []
    reopened.on('budget', (event) => told.push(event))
    const resumed = await reopened.wrap(newClient()).resumeSession(ripley.sessionId, offline.sessionOptions)
    await assertStopped(0, () => resumed.sendAndWait({ prompt: 'Go on' }))
    assert.deepEqual(statuses(await closeAndReread(reopened)), { Ripley: 'aborted' })
    assert.deepEqual(told, [])
  })

  it("stops everyone at the batch's limit, attached sessions too", async (t) => {
    const { observer, offline, newClient, spawn, assertStopped } = await start(t, { perBatchTokens: 2000 })
    const dallas = await newClient().createSession(offline.sessionOptions)
    observer.attach(dallas, 'Dallas')
    const thinking = dallas.sendAndWait({ prompt: 'Think' })
    await until(() => statuses(observer.snapshot()).Dallas === 'thinking')
    const ripley = await spawn('Ripley')
    await assertStopped(2, () => ripley.sendAndWait({ prompt: 'Run away' }))
    await thinking
    assert.deepEqual(statuses(await observer.close()), { Dallas: 'aborted', Ripley: 'aborted' })
  })

  for (const mode of ['sync', 'background']) {
    it(`stops a ${mode} sub-agent that runs away`, async (t) => {
      const { observer, offline, client, spawn, allow } = await start(t, { perAgentTokens: 6 * 1100 })
      allow(6)
      await (await spawn('Ripley')).sendAndWait({ prompt: `Delegate ${mode}` })
      await client.stop()
      assert.ok([6, 7].includes(offline.model.bill().apiCalls), `${offline.model.bill().apiCalls} calls`)
      assert.equal(statuses(await observer.close()).digger, 'aborted')
    })
  }
})

for (const mode of ['sync', 'background']) {
  it(`a member's budget stops a ${mode} runaway alone, and its respawn costs nothing`, async (t) => {
    const { observer, offline, spawn, warnings } = await onRealSdk(t, {
      files,
      budget: { action: 'abort', agents: { Dallas: { perAgentUsd: 0.005 } } },
      scripts(workspace) {
        const read = { tools: [tool('view', { path: workspace.path('notes.md') })] }
        const [dallas, ripley] = [delegation('dallas', 'Run away', mode), delegation('ripley', 'Read thrice')]
        return {
          lead: { prompt: 'Lead', defaults, steps: [{ tools: [...dallas.tools, ...ripley.tools] }, dallas] },
          runaway: { prompt: 'Run away', defaults, steps: [read, read, { waitMs: 600_000, forever: true }] },
          teammate: { prompt: 'Read thrice', defaults, steps: [read, read, read] },
        }
      },
    })
    await (await spawn('squad')).sendAndWait({ prompt: 'Lead' })
    const { agents, totals } = await closeAndReread(observer)
    assert.deepEqual(agents.map((row) => [row.agentName, row.status, row.activity]).toSorted(), [
      ['dallas', 'aborted', 'over budget'],
      ['dallas', 'aborted', 'over budget'],
      ['ripley', 'completed', null],
      ['squad', 'completed', null],
    ])
    const calls = ['runaway', 'teammate'].map((name) => offline.model.bill(name).apiCalls)
    assert.deepEqual([calls, totals.apiCalls, warnings], [[2, 4], offline.model.bill().apiCalls, []])
  })
}
