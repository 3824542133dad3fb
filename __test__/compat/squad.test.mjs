// Squad's own telemetry starts only when it is initialized, which nothing here does.

import assert from 'node:assert/strict'
import { describe, it } from 'node:test'
import { AgentLifecycleManager } from '@bradygaster/squad-sdk/agents'
import { EventBus, SessionPool, SquadClient, SquadClientWithPool } from '@bradygaster/squad-sdk/client'
import { spawnParallel } from '@bradygaster/squad-sdk/coordinator'
import { CopilotClient } from '@github/copilot-sdk'
import { closeAndReread, until } from '../support/observer.js'
import { assertBill, start, statuses, verdicts } from './team.mjs'

const prompt = 'Read the notes'

async function bareTotals(t) {
  const { observer, offline, client } = await start(t, (options) => {
    const bare = new CopilotClient(options)
    return { client: bare, kill: () => bare.forceStop() }
  })
  await (await observer.wrap(client).createSession(offline.sessionOptions)).sendAndWait({ prompt })
  return comparable(await observer.close())
}

const comparable = ({ totals }) => ({
  ...totals,
  totalApiDurationMs: 0,
  modelBreakdown: Object.keys(totals.modelBreakdown),
})

for (const Client of [SquadClient, SquadClientWithPool]) {
  const newClient = ({ env, workingDirectory }) => {
    const client = new Client({ env, cwd: workingDirectory, useLoggedInUser: false, logLevel: 'error' })
    return { client, kill: () => client.forceDisconnect() }
  }

  describe(Client.name, () => {
    for (const way of ['wrap', 'attach']) {
      it(`gives the totals of the bare SDK through ${way}()`, async (t) => {
        const { observer, offline, client } = await start(t, newClient)
        const session = await (way === 'wrap' ? observer.wrap(client) : client).createSession(
          offline.sessionOptions,
        )
        if (way === 'attach') observer.attach(session, 'Ripley')
        const heard = []
        session.on('usage', (event) => heard.push(event))
        await session.sendAndWait({ prompt })
        await client.disconnect()
        const summary = await closeAndReread(observer)
        assertBill(summary, offline)
        assert.deepEqual(comparable(summary), await bareTotals(t))
        assert.deepEqual([verdicts(summary), heard.length], [['match'], 2])
        assert.equal(summary.sessions[0].workspace.cwd, offline.workspace.dir)
      })
    }

    it('stops a runaway, and matches when it is resumed in the next batch', async (t) => {
      const { observer, offline, client } = await start(t, newClient, {
        budget: { perAgentTokens: 3300, action: 'abort' },
      })
      const wrapped = observer.wrap(client)
      const session = await wrapped.createSession({
        ...offline.sessionOptions,
        clientName: 'squad-agent-Hockney',
      })
      await session.sendAndWait({ prompt: 'Run away' })
      await wrapped.disconnect()
      const first = await observer.startBatch()
      await (
        await wrapped.resumeSession(session.sessionId, offline.sessionOptions)
      ).sendAndWait({ prompt: 'Go on' })
      await wrapped.disconnect()
      for (const summary of [first, await closeAndReread(observer)]) {
        assert.deepEqual([statuses(summary), verdicts(summary)], [{ Hockney: 'aborted' }, ['match']])
        assert.ok([3, 4].includes(summary.totals.apiCalls))
      }
    })

    it('leaves no agent at work after forceDisconnect()', async (t) => {
      const { observer, offline, client } = await start(t, newClient)
      const session = await client.createSession(offline.sessionOptions)
      observer.attach(session, 'Ripley')
      await session.sendMessage({ prompt: 'Stall' })
      await until(() => offline.model.requests() === 1)
      await client.forceDisconnect()
      await until(() => statuses(observer.snapshot()).Ripley === 'interrupted')
    })
  })
}

describe("Squad's own ways to spawn", () => {
  /** Squad passes no provider, so this client adds the scripted one. */
  async function startSquad(t) {
    const squad = await start(t, ({ env, workingDirectory }) => {
      const client = new SquadClientWithPool({
        env,
        cwd: workingDirectory,
        useLoggedInUser: false,
        logLevel: 'error',
      })
      return { client, kill: () => client.forceDisconnect() }
    })
    const { observer, offline, client } = squad
    const create = client.createSession.bind(client)
    client.createSession = (config) => create({ ...config, ...offline.sessionOptions })
    const expect = async (names) => {
      const done = Object.fromEntries(names.map((name) => [name, 'completed']))
      await until(
        () => observer.snapshot().agents.filter(({ status }) => status === 'completed').length === 2,
      )
      await client.disconnect()
      const summary = await closeAndReread(observer)
      assert.deepEqual([statuses(summary), verdicts(summary)], [done, ['match', 'match']])
      assertBill(summary, offline)
    }
    return { offline, client: observer.wrap(client), expect }
  }

  it('name the agents of a fan-out', async (t) => {
    const { client, expect } = await startSquad(t)
    const sessionPool = new SessionPool()
    t.after(() => sessionPool.shutdown())
    await spawnParallel(
      ['Fenster', 'Verbal'].map((agentName) => ({ agentName, task: prompt })),
      {
        compileCharter: async (name) => ({ name }),
        resolveModel: async () => 'gpt-4.1',
        createSession: client.createSession,
        sessionPool,
        eventBus: new EventBus(),
      },
    )
    await expect(['Fenster', 'Verbal'])
  })

  it('name the agents of the lifecycle manager, by their charters', async (t) => {
    const { client, offline, expect } = await startSquad(t)
    const manager = new AgentLifecycleManager({ client, teamRoot: offline.workspace.dir })
    // Its shutdown logs that Squad's own `session.close()` throws on this SDK.
    t.mock.method(console, 'error', () => {})
    t.after(() => manager.shutdown())
    for (const agentName of ['ripley', 'scribe']) await manager.spawnAgent({ agentName, task: prompt })
    await expect(['Ripley', 'Scribe'])
  })
})
