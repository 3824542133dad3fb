import assert from 'node:assert/strict'
import { describe, it } from 'node:test'
import { CopilotClient } from 'copilot-sdk-0.1'
import { closeAndReread, until } from '../support/observer.js'
import { assertBill, start, statuses, verdicts } from './team.mjs'

function newClient({ env, workingDirectory }) {
  const client = new CopilotClient({ env, cwd: workingDirectory, useLoggedInUser: false, autoRestart: false })
  return { client, kill: () => client.forceStop() }
}

async function startOld(t, options) {
  const old = await start(t, newClient, options)
  const client = old.observer.wrap(old.client)
  const config = { ...old.offline.sessionOptions, onPermissionRequest: () => ({ kind: 'approved' }) }
  return { ...old, client, config, session: await client.createSession({ ...config, agentName: 'Ripley' }) }
}

describe('SDK 0.1.25', () => {
  it('counts each call once, across a resume, and marks validation unavailable', async (t) => {
    const { observer, offline, client, config, session } = await startOld(t)
    await session.sendAndWait({ prompt: 'Read the notes' })
    await session.destroy()
    await (await client.resumeSession(session.sessionId, config)).sendAndWait({ prompt: 'Again' })
    await client.stop()
    const summary = await closeAndReread(observer)
    assertBill(summary, offline)
    assert.deepEqual([statuses(summary), verdicts(summary)], [{ Ripley: 'completed' }, ['unavailable']])
    assert.deepEqual([summary.totals.apiCalls, summary.sessions[0].shutdown], [4, null])
    assert.equal(summary.sessions[0].workspace.cwd, offline.workspace.dir)
  })

  it('stops a runaway', async (t) => {
    const { observer, offline, session } = await startOld(t, {
      budget: { perAgentUsd: 0.008, action: 'abort' },
    })
    await session.sendAndWait({ prompt: 'Run away' })
    assert.ok([3, 4].includes(offline.model.bill().apiCalls))
    assert.deepEqual(statuses(await observer.close()), { Ripley: 'aborted' })
  })

  for (const [what, end, status] of [
    ['its runtime dies', (client) => process.kill(client.cliProcess.pid, 'SIGKILL'), 'interrupted'],
    ['forceStop()', (client) => client.forceStop(), 'interrupted'],
    ['its session is deleted', (client, session) => client.deleteSession(session.sessionId), 'aborted'],
    ['its session is destroyed', (_, session) => session.destroy(), 'aborted'],
  ]) {
    it(`leaves no agent at work after ${what}`, async (t) => {
      const { observer, offline, client, session } = await startOld(t)
      await session.send({ prompt: 'Stall' })
      await until(() => offline.model.requests() === 1 && statuses(observer.snapshot()).Ripley === 'thinking')
      await end(client, session)
      await until(() => statuses(observer.snapshot()).Ripley === status)
    })
  }
})
