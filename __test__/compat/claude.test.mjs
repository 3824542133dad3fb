// The real Claude Agent SDK, offline and in a scratch home.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { describe, it } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { query } from '@anthropic-ai/claude-agent-sdk'
import { BIN } from '../support/command.js'
import { closeAndReread, scratch, statuses } from '../support/observer.js'
import { collect, pluck } from '../support/values.js'
import * as build from './claude-build.mjs'
import { agent, assertBilled, assertDollars, bash, overspend, start } from './claude-kit.mjs'

const exec = promisify(execFile)
const ROOT = path.join(import.meta.dirname, '..', '..')
const ROOMY_BUDGET = { budget: { perAgentUsd: 50, action: 'abort' } }

const work = [{ say: 'Looking.', tools: [bash('echo seen')], waitMs: 100 }, { say: 'Found it.' }]
const team = {
  lead: {
    prompt: 'Delegate',
    steps: [{ tools: [agent('Finder')] }, { tools: [agent('Auditor', { isBackground: true })] }],
  },
  finder: { prompt: 'Finder', steps: [{ say: 'Asking.', tools: [agent('Digger')] }] },
  digger: { prompt: 'Digger', steps: work },
  // It begins after the lead's first result, so that the order of the messages is always the same.
  auditor: { prompt: 'Auditor', steps: [{ ...work[0], waitMs: 700 }, work[1]] },
}
const runaway = {
  lead: {
    prompt: 'Delegate',
    // The third step answers the turn that the sub-agent's end may start, and leaves a stop the time to cut it.
    steps: [
      { tools: [agent('Spinner', { isBackground: true })] },
      { say: 'It runs.' },
      { say: 'It ended.', waitMs: 5000 },
    ],
  },
  spinner: {
    prompt: 'Spinner',
    steps: [{ tools: [bash('echo again')], waitMs: 250, usage: { outputTokens: 10_000 }, forever: true }],
  },
}
const chat = { chat: { prompt: 'Hello', steps: [{ say: 'Hello to you.', forever: true }] } }

const reasons = async ({ logged }) => (await logged('query_ended')).map(({ data }) => data.reason)

/** What a caller can tell of a message, but for ids and times. */
function outline(message) {
  const { type, subtype, status, event, parent_tool_use_id: parent, message: inner } = message
  const blocks = Array.isArray(inner?.content) ? pluck(inner.content, 'type') : []
  const fields = Object.keys(message).toSorted()
  return [type, subtype, status, event?.type, parent && 'sub-agent', ...blocks, `{${fields}}`]
    .filter(Boolean)
    .join(' ')
}

describe('a wrapped query', () => {
  for (const [what, options, observerOptions] of [
    ['nothing', {}, {}],
    ['hook events, under a budget', { includeHookEvents: true }, ROOMY_BUDGET],
    ['partial messages', { includePartialMessages: true }, {}],
    ["sub-agents' text", { forwardSubagentText: true }, {}],
  ]) {
    it(`gives the same messages as a bare one that asks for ${what}`, async (t) => {
      const bare = await start(t, { scripts: team })
      const expected = await collect(
        query({ prompt: 'Delegate', options: { ...bare.queryOptions, ...options } }),
      )
      const { run } = await start(t, { scripts: team }, observerOptions)
      assert.deepEqual((await run('Delegate', options)).map(outline), expected.map(outline))
    })
  }

  it('gives each sub-agent its cost, by name', async (t) => {
    const started = await start(t, { scripts: team })
    const { run, model, observer } = started
    await run('Delegate')
    assert.deepEqual(await reasons(started), ['done'])
    assert.notEqual((await started.logged('usage')).length, 0)

    const summary = await closeAndReread(observer)
    assertBilled(summary.totals, model.bill())
    const scriptOf = { Coder: 'lead', Finder: 'finder', Digger: 'digger', Auditor: 'auditor' }
    for (const [name, script] of Object.entries(scriptOf)) {
      const { estimatedCost, costSource } = summary.agents.find(({ agentName }) => agentName === name)
      const { usd } = model.bill(script)
      // On a busy machine, one answer about the totals can hold the output of both a parent and its child.
      const isShared = costSource === 'partial' && ['Finder', 'Digger'].includes(name)
      if (isShared) assert.ok(estimatedCost > usd * 0.9 && estimatedCost < usd + 1e-9, name)
      else assertDollars(estimatedCost, usd)
    }
  })

  it('shows the wait for a permission', async (t) => {
    const scripts = { asker: { prompt: 'Ask', steps: [{ tools: [bash('touch made.txt')] }] } }
    const { run, logged, observer } = await start(t, { scripts })
    let whileWaiting
    async function canUseTool() {
      await sleep(300)
      await observer.flush()
      whileWaiting = statuses(observer.snapshot())
      return { behavior: 'deny', message: 'Not now.' }
    }
    await run('Ask', { allowedTools: [], permissionMode: 'default', canUseTool })
    const [call, asked, answered] = (await logged()).filter(({ type }) =>
      /assistant|permission_[ra]/.test(type),
    )
    assert.equal(asked.data.toolUseId, call.data.message.content[0].id)
    assert.deepEqual(answered.data, { requestId: asked.data.requestId, denied: true })

    assert.deepEqual(whileWaiting, { Coder: 'permission' })
    assert.ok((await closeAndReread(observer)).agents[0].time.peopleMs >= 290)
  })

  it('counts a resume and a fork from what the session had spent before', async (t) => {
    const { run, logged, model, observer, queryOptions } = await start(t, { scripts: chat })
    const [{ session_id: resume }] = await collect(query({ prompt: 'Hello', options: queryOptions }))
    const before = model.bill().usd
    await run('Hello', { resume })
    await run('Hello', { resume, forkSession: true })
    assertDollars((await logged('usage'))[0].data.session.total_cost_usd, before)

    assertDollars((await closeAndReread(observer)).totals.estimatedCost, model.bill().usd - before)
  })

  it('begins another session at /clear', async (t) => {
    const { ask, logged, model, observer } = await start(t, { scripts: chat })
    let onResult
    async function* prompts() {
      for (const content of ['Hello', '/clear', 'Hello']) {
        yield { type: 'user', message: { role: 'user', content }, parent_tool_use_id: null }
        await new Promise((resolve) => (onResult = resolve))
      }
    }
    for await (const { type } of ask(prompts())) if (type === 'result') onResult()
    const bounds = (await logged()).filter(({ type }) => type.startsWith('claude.query'))
    assert.deepEqual(
      bounds.map(({ type, session }) => [type, session === bounds[0].session]),
      [
        ['claude.query', true],
        ['claude.query_ended', true],
        ['claude.query', false],
        ['claude.query_ended', false],
      ],
    )

    const { totals, agents } = await closeAndReread(observer)
    assertBilled(totals, model.bill())
    assert.deepEqual(pluck(agents, 'status'), ['completed', 'completed'])
  })

  it('throws what the SDK throws, and logs why each query ended', async (t) => {
    const scripts = {
      refused: { prompt: 'Fail', steps: [{ fail: { status: 400 }, forever: true }] },
      slow: { prompt: 'Wait', steps: [{ waitMs: 60_000, forever: true }] },
    }
    const started = await start(t, { scripts })
    await assert.rejects(started.run('Fail'), /returned an error result/)
    for await (const { subtype } of started.ask('Wait')) if (subtype === 'init') break

    const killed = started.ask('Wait')
    const { session_id: id } = (await killed.next()).value
    const folder = path.join(started.queryOptions.env.CLAUDE_CONFIG_DIR, 'sessions')
    const files = fs.readdirSync(folder).filter((name) => name.endsWith('.json'))
    const runtimes = files.map((name) => JSON.parse(fs.readFileSync(path.join(folder, name), 'utf8')))
    process.kill(runtimes.find(({ sessionId }) => sessionId === id).pid, 'SIGKILL')
    await assert.rejects(collect(killed), /SIGKILL/)
    assert.deepEqual(await reasons(started), ['done', 'closed', 'failed'])
  })
})

describe('a budget', () => {
  for (const perTaskStopAffordance of [false, true]) {
    it(`reaches a background sub-agent after the first result, with perTaskStopAffordance ${perTaskStopAffordance}`, async (t) => {
      const started = await start(t, { scripts: runaway }, ROOMY_BUDGET)
      const { ask, model, observer, logged, warnings } = started
      // A query that begins once the engine is ready keeps its string prompt.
      await observer.flush()
      let atStop
      async function read() {
        for await (const message of ask('Delegate', { perTaskStopAffordance })) {
          if (atStop || message.type !== 'user' || model.bill('spinner').apiCalls < 2) continue
          atStop = model.bill()
          overspend(observer, 'Coder', message.session_id)
        }
      }
      // The SDK throws if the stop also cuts a turn of the lead's.
      await read().catch((error) => assert.match(error.message, /returned an error result/))
      assert.deepEqual(model.bill(), atStop)
      assert.deepEqual(await reasons(started), ['aborted'])
      assertDollars((await logged('usage')).at(-1).data.session.total_cost_usd, model.bill().usd)
      assert.ok(!pluck(warnings, 'code').includes('budget_unenforced'))
    })
  }

  it('stops each later query of the agent before it spends, until the next batch', async (t) => {
    const started = await start(t, { scripts: chat }, ROOMY_BUDGET)
    const { run, model, observer } = started
    let resume
    for await (const message of started.ask('Hello')) {
      if (message.type === 'assistant') overspend(observer, 'Coder', (resume = message.session_id))
    }
    await observer.flush()
    await assert.rejects(run('Hello'), /returned an error result/)
    await assert.rejects(run('Hello', { resume }), /returned an error result/)
    assert.deepEqual([model.requests(), await reasons(started)], [1, ['done', 'aborted', 'aborted']])
    await observer.startBatch()
    assert.equal((await run('Hello')).at(-1).result, 'Hello to you.')
  })

  it('stops one sub-agent by its own limit, and lets its parent finish', async (t) => {
    const scripts = {
      ...runaway,
      lead: { prompt: 'Delegate', steps: [{ tools: [agent('Spinner')] }, { say: 'It ended.' }] },
    }
    const { run, model, observer } = await start(
      t,
      { scripts },
      { budget: { perSubagentUsd: 0.4, action: 'abort' } },
    )
    assert.equal((await run('Delegate', { maxBudgetUsd: 2 })).at(-1).result, 'It ended.')
    assert.ok(model.bill('spinner').apiCalls <= 4, `${model.bill('spinner').apiCalls} calls`)
    const summary = await closeAndReread(observer)
    assertBilled(summary.totals, model.bill())
    assert.deepEqual(pluck(summary.agents, 'activity'), [null, 'over budget'])
  })

  it('stops a runaway by what it spends', async (t) => {
    const started = await start(t, { scripts: runaway }, { budget: { perAgentUsd: 0.5, action: 'abort' } })
    const { run, model, observer } = started
    // The runtime's own limit ends this test if ours doesn't.
    await run('Delegate', { maxBudgetUsd: 2 })
    const bill = model.bill()
    assert.ok(bill.usd > 0.5 && bill.usd < 0.9, `$${bill.usd}`)
    assert.deepEqual(await reasons(started), ['aborted'])

    const summary = await closeAndReread(observer)
    assertBilled(summary.totals, bill)
    assert.equal(statuses(summary).Spinner, 'aborted')
  })
})

it('a build of three sessions gives every emission and the bill: live, from its log and from its transcripts', async (t) => {
  const { run, model, observer, workspace, queryOptions, logged } = await start(
    t,
    build,
    ({ path: inProject }) => ({
      build: { name: 'Cart', featureList: inProject('feature_list.json') },
    }),
  )
  const emissions = []
  observer.on('emission', (emission) => emissions.push(emission))
  for (const prompt of build.prompts) await run(prompt, build.withBrowser(queryOptions))
  const results = (await logged('user')).flatMap(({ data }) => data.message.content)
  const failures = results.filter((block) => block.is_error)
  assert.equal(failures.length, 1, JSON.stringify(failures))
  assert.match(failures[0].content, /^Exit code 1/)
  const bill = model.bill()

  const summary = await closeAndReread(observer)
  assertBilled(summary.totals, bill)
  assert.deepEqual(
    summary.sessions.map(({ validation }) => validation.status),
    ['match', 'match', 'match'],
  )
  assert.equal(
    [...new Set(pluck(emissions, 'type'))].toSorted().join(' '),
    'build_lifecycle error feature file git iteration phase progress session test thinking tool',
  )
  for (const event of [
    'browser_test_started',
    'browser_test_completed',
    'feature_testing',
    'file_modified',
    'git_commit',
    'build_completed',
  ]) {
    assert.ok(pluck(emissions, 'event').includes(event), event)
  }

  const { PATH, HOME, CLAUDE_CONFIG_DIR } = queryOptions.env
  const where = { cwd: workspace.dir, env: { PATH, HOME, CLAUDE_CONFIG_DIR } }
  const command = async (name) =>
    JSON.parse((await exec(process.execPath, [BIN, name, '--claude', '--json'], where)).stdout)
  const { batches } = await command('list')
  assert.equal(batches.length, 3)
  assertDollars(
    batches.reduce((sum, row) => sum + row.estimatedCost, 0),
    bill.usd,
  )
  const status = await command('status')
  assert.deepEqual([status.progress.completed, status.progress.total], [2, 2])
})

it("the types fit the real SDKs'", async () => {
  const tsc = path.join(ROOT, 'node_modules', 'typescript', 'bin', 'tsc')
  const project = path.join(import.meta.dirname, 'claude-types')
  const { stdout, code } = await exec(process.execPath, [tsc, '-p', project]).catch((error) => error)
  assert.deepEqual([stdout, code], ['', undefined])
})

it('the example shows its three agents', async () => {
  const cwd = scratch()
  const env = { PATH: process.env.PATH, HOME: cwd }
  const { stdout, stderr } = await exec(process.execPath, [path.join(ROOT, 'examples', 'claude.js')], {
    cwd,
    env,
  })
  assert.equal(stdout, 'There is one.\nCall it Nostromo.\n')
  for (const name of ['Coder', 'Writer', 'Reviewer']) assert.match(stderr, new RegExp(name))
})
