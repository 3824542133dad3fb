'use strict'

const assert = require('node:assert/strict')
const { fork } = require('node:child_process')
const { once } = require('node:events')
const path = require('node:path')
const { describe, it } = require('node:test')
const { summarize } = require('squad-observe')
const { tool } = require('../../examples/offline/index.js')
const { run, runJson } = require('../support/command.js')
const { closeAndReread, observe, readLog, scratch, statuses, until } = require('../support/observer.js')
const { gitRepository } = require('../support/project.js')
const { onRealSdk } = require('../support/sdk.js')
const { pluck } = require('../support/values.js')

const files = { 'notes.md': 'Ship on Monday.\n' }
function scripts(workspace) {
  const read = { tools: [tool('view', { path: workspace.path('notes.md') })] }
  return {
    chat: { prompt: 'Chat', steps: [{ say: 'Hello.', forever: true }] },
    stall: { prompt: 'Stall', steps: [read, { say: 'Too late.', waitMs: 600_000 }, { say: 'Finished.' }] },
    crash: { prompt: 'Crash later', steps: [{ say: 'Not yet.' }, read, read, { waitMs: 600_000 }] },
    busy: { prompt: 'Read on', steps: ({ index }) => (index < 12 ? read : { say: 'Read.' }) },
  }
}

const start = (t, options) => onRealSdk(t, { files, scripts, ...options })
const verdicts = ({ sessions }) => sessions.map(({ validation }) => validation.status)
const interrupted = (summary) =>
  summary.interruptedSessions.map(({ agentName, sessionId }) => [agentName, sessionId])

/** Resolves once the session has made one call, and its second has reached the model. */
async function stall(session, offline) {
  await session.send({ prompt: 'Stall' })
  await until(() => offline.model.requests() >= offline.model.bill('chat').apiCalls + 2)
}

describe('a session at work on the real SDK', () => {
  const kill = (client) => process.kill(client.cliProcess.pid, 'SIGKILL')
  for (const [what, end, status, ended] of [
    ['is interrupted when its runtime dies', kill, 'interrupted', 'runtime_lost'],
    ['is interrupted by forceStop()', (client) => client.forceStop(), 'interrupted', 'runtime_stopped'],
    ['is aborted when it is deleted', (client, id) => client.deleteSession(id), 'aborted', 'deleted'],
  ]) {
    it(what, async (t) => {
      const { observer, offline, client, spawn } = await start(t)
      await (await spawn('Dallas')).sendAndWait({ prompt: 'Chat' })
      const ripley = await spawn('Ripley')
      await stall(ripley, offline)
      await end(client, ripley.sessionId)
      const live = await until(() => observer.snapshot().sessions[1]?.ended && observer.snapshot())
      assert.deepEqual(statuses(live), { Dallas: 'completed', Ripley: status })
      assert.equal(live.sessions[1].ended, ended)
      const named = status === 'interrupted' ? [['Ripley', ripley.sessionId]] : []
      assert.deepEqual(interrupted(await closeAndReread(observer)), named)
    })
  }

  it('is interrupted when it was only attached, and its runtime dies', async (t) => {
    const { observer, offline, newClient } = await start(t)
    const client = newClient()
    const session = await client.createSession(offline.sessionOptions)
    observer.attach(session, 'Ripley')
    await stall(session, offline)
    kill(client)
    await until(() => statuses(observer.snapshot()).Ripley === 'interrupted')
  })

  it('stops counting as busy once it is detached', async (t) => {
    const { observer, offline, newClient } = await start(t)
    const session = await newClient().createSession(offline.sessionOptions)
    const detach = observer.attach(session, 'Ripley')
    await stall(session, offline)
    detach()
    const { agents, sessions, failure } = await closeAndReread(observer)
    assert.deepEqual([agents[0].status, sessions[0].ended, failure], ['waiting', 'detached', null])
  })

  it('needs no record of its end after a shutdown in good order', async (t) => {
    const { observer, client, spawn, log } = await start(t)
    await (await spawn('Dallas')).sendAndWait({ prompt: 'Chat' })
    await client.stop()
    assert.equal((await observer.close()).sessions[0].ended, null)
    assert.ok(!pluck(readLog(log), 'type').includes('observe.session_end'))
  })
})

describe('a resume on the real SDK', () => {
  /** Kills a coordinator whose session has shut down once in good order, been resumed, and is at work again. */
  async function crash(t) {
    const [sdk, dir] = [await start(t), scratch()]
    const { clientOptions, sessionOptions, model } = sdk.offline
    const child = fork(path.join(__dirname, '..', 'support/crashing-coordinator.js'))
    t.after(() => child.kill('SIGKILL'))
    child.send({ dir, clientOptions, sessionOptions })
    const [sessionId] = await once(child, 'message')
    const log = path.join(dir, 'crashed.jsonl')
    await until(async () => model.requests() === 4 && (await summarize(log)).totals.apiCalls === 3)
    child.kill('SIGKILL')
    await once(child, 'exit')
    const summary = await summarize(log)
    assert.deepEqual([summary.state, interrupted(summary)], ['crashed', [['Ripley', sessionId]]])

    const { code, stdout } = await run(['summary', log])
    assert.equal(code, 0)
    assert.match(stdout, new RegExp(`Interrupted sessions\\n.*\\n +Ripley +${sessionId}`))

    const resume = async (batchId, config) => {
      const { observer } = observe(t, { dir, batchId })
      const client = observer.wrap(sdk.newClient())
      const resumed = await client.resumeSession(sessionId, { ...sessionOptions, ...config })
      await resumed.sendAndWait({ prompt: 'Go on' })
      await client.stop()
      return closeAndReread(observer)
    }
    return { resume, model, before: summary }
  }

  it('after a crash, in a new batch, counts only the new calls and matches', async (t) => {
    const { resume, model, before } = await crash(t)
    const after = await resume('next', { agentName: 'Ripley' })
    assert.equal(before.totals.inputTokens + after.totals.inputTokens, model.bill().inputTokens)
    assert.deepEqual([after.totals.apiCalls, verdicts(after)], [1, ['match']])
  })

  it('after a crash, in the same batch, counts each call once and says what it could not check', async (t) => {
    const { resume, model } = await crash(t)
    const after = await resume('crashed')
    assert.equal(after.totals.inputTokens, model.bill().inputTokens)
    assert.deepEqual([statuses(after), interrupted(after)], [{ Ripley: 'completed' }, []])
    assert.deepEqual(after.sessions[0].validation, {
      status: 'incomplete',
      reason: 'a leg of the session ended without a shutdown',
      differences: [],
    })
  })

  it('after a shutdown matches, in the same batch and in the next', async (t) => {
    const { observer, offline, client, spawn } = await start(t)
    let session = await spawn('Ripley')
    const leg = async () => {
      await session.sendAndWait({ prompt: 'Chat' })
      await session.disconnect()
    }
    const resume = async () =>
      (session = await client.resumeSession(session.sessionId, offline.sessionOptions))
    await leg().then(resume).then(leg)
    const first = await observer.startBatch()
    await resume().then(leg)
    const second = await closeAndReread(observer)
    assert.deepEqual([first.totals.apiCalls, verdicts(first)], [2, ['match']])
    assert.deepEqual(
      [second.totals.apiCalls, verdicts(second), statuses(second)],
      [1, ['match'], { Ripley: 'completed' }],
    )
  })

  it('in the next batch matches, though the runtime died in between', async (t) => {
    const { observer, offline, client, spawn } = await start(t)
    const session = await spawn('Ripley')
    await session.sendAndWait({ prompt: 'Chat' })
    await observer.startBatch()
    await client.forceStop()
    const resumed = await client.resumeSession(session.sessionId, offline.sessionOptions)
    await resumed.sendAndWait({ prompt: 'Chat' })
    await client.stop()
    assert.deepEqual(verdicts(await closeAndReread(observer)), ['match'])
  })
})

describe('sessions that are attached on the real SDK', () => {
  it('match although they had spent before, and across a startBatch()', async (t) => {
    const { observer, offline, newClient, log } = await start(t)
    const client = newClient()
    const session = await client.createSession(offline.sessionOptions)
    const chat = () => session.sendAndWait({ prompt: 'Chat' })
    await chat()
    observer.attach(session, 'Ripley')
    await until(() => observer.snapshot().sessions[0]?.workspace)
    await chat()
    await observer.startBatch()
    await chat()
    await client.stop()
    const summary = await closeAndReread(observer)
    assert.deepEqual([summary.totals.apiCalls, verdicts(summary)], [1, ['match']])
    assert.equal(
      readLog(log).findLast(({ type }) => type === 'observe.baseline').data.totals['gpt-4.1'].calls,
      1,
    )
  })

  it('count each later call once, across a startBatch() in mid-work', async (t) => {
    const { observer, offline, newClient } = await start(t)
    const client = newClient()
    const session = await client.createSession(offline.sessionOptions)
    const work = session.sendAndWait({ prompt: 'Read on' })
    let [seen, missed, first] = [0, 0, undefined]
    session.on('assistant.usage', () => {
      if (++seen === 7) first = observer.startBatch()
      if (seen !== 3) return
      setImmediate(() => {
        missed = seen
        observer.attach(session, 'Ripley')
      })
    })
    await work
    await client.stop()
    const second = await closeAndReread(observer)
    assert.equal((await first).totals.apiCalls + second.totals.apiCalls, 13 - missed)
    assert.deepEqual(statuses(second), { Ripley: 'completed' })
    assert.match(verdicts(second).join(), /^(match|incomplete)$/)
  })
})

describe("an agent's workspace on the real SDK", () => {
  it('is its own git worktree, whether it is created, attached or carried into the next batch', async (t) => {
    const { observer, offline, newClient, spawn } = await start(t)
    const { dir, home } = offline.workspace
    const { git } = gitRepository(dir)
    const linked = path.join(home, 'linked')
    git('remote', 'add', 'origin', 'https://github.com/acme/shop.git')
    git('worktree', 'add', '-q', '-b', 'fix-cart', linked)

    const { observer: discreet } = observe(t, { capture: 'metadata' })
    const ripley = await spawn('Ripley', { workingDirectory: linked })
    const dallas = await newClient().createSession(offline.sessionOptions)
    observer.attach(dallas, 'Dallas')
    discreet.attach(dallas, 'Dallas')
    const chat = async () => {
      for (const session of [ripley, dallas]) await session.sendAndWait({ prompt: 'Chat' })
    }
    const expected = [
      { cwd: linked, repository: 'acme/shop', branch: 'fix-cart' },
      { cwd: dir, repository: 'acme/shop', branch: 'main' },
    ]
    // A late event of Dallas's can be the first of the next batch, so the rows' order may differ.
    const workspaces = ({ sessions }) =>
      sessions.toSorted((a, b) => b.agentName.localeCompare(a.agentName)).map(({ workspace }) => workspace)
    await chat()
    const first = await observer.startBatch()
    await chat()
    for (const summary of [first, await closeAndReread(observer)]) {
      assert.deepEqual(workspaces(summary), expected)
      const copy = path.join(scratch(), 'copy.jsonl')
      await runJson(['export', summary.logPath, '--capture', 'metadata', '-o', copy])
      assert.deepEqual(
        workspaces(await summarize(copy)),
        expected.map((each) => ({ ...each, cwd: null })),
      )
    }
    assert.deepEqual(workspaces(await closeAndReread(discreet)), [{ ...expected[1], cwd: null }])
  })
})
