'use strict'

// A `redact` pattern hides a name, and changes no price and no budget.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { runJson } = require('../support/command.js')
const { closeAndReread, event, observe, scratch, usage } = require('../support/observer.js')
const { configured, runIn } = require('../support/project.js')
const { recordings } = require('../support/recordings.js')

const NAMES = /Ripley|Dallas|gpt-4|llama/
const budget = { perAgentUsd: 0.5, action: 'abort', agents: { Ripley: { perAgentUsd: 0.001 } } }
const rates = { llama: { input: 0.01, output: 0.1 } }

/** The parts of a summary that must be the same whether or not names are masked. */
const figures = ({ totals, budgets, sessions }) => ({
  totals: { ...totals, modelBreakdown: Object.values(totals.modelBreakdown).map(JSON.stringify).toSorted() },
  budgets: budgets
    .map(({ limit, spent, level, action }) => `${limit} ${spent} ${level} ${action}`)
    .toSorted(),
  sessions: sessions.map(({ estimatedCost, validation }) => [estimatedCost, validation.status]),
})

async function teamRun(t, options) {
  const { observer } = observe(t, { budget, rates, ...options })
  const compactionTokensUsed = { model: 'gpt-4o', inputTokens: 1000, outputTokens: 100 }
  const record = (data) => event('session.usage_record', { usage: usage(data).data })
  observer.record('Ripley', 's1', usage({ apiCallId: 'call-1' }))
  observer.record('Ripley', 's1', record({ apiCallId: 'call-2' }))
  observer.record('Ripley', 's1', event('session.compaction_complete', { compactionTokensUsed }))
  observer.record('Dallas', 's2', usage({ model: 'llama' }))
  return closeAndReread(observer)
}

/** The figures of a recording when the command reads it, and when an observer records it. */
async function figuresOfRecording(t, name, redact) {
  const read = runJson(['summary', recordings.write(name)], { cwd: configured({ redact }) })
  const { observer } = observe(t, { redact })
  recordings.feed(name, observer)
  return (await Promise.all([read, observer.close()])).map(figures)
}

/** Those figures without a pattern, by the recording's name. Every pattern is compared with them. */
const unmasked = {}

for (const pattern of ['Ripley|Dallas|gpt-[\\w.]+|llama', '.', '.+', '[a-z]+']) {
  describe(`the pattern ${pattern}`, { concurrency: 2 }, () => {
    for (const capture of ['metadata', 'standard', 'full']) {
      test(`changes no figure under \`${capture}\`, live or from the log`, async (t) => {
        const masked = await teamRun(t, { capture, redact: [pattern] })
        assert.deepEqual(figures(masked), figures(await teamRun(t, {})))
        assert.doesNotMatch(fs.readFileSync(masked.logPath, 'utf8'), NAMES)
      })
    }

    test('changes no figure in a copy of a log', async (t) => {
      const [plain, cwd] = [await teamRun(t, {}), configured({ redact: [pattern] })]
      await runJson(['export', plain.logPath, '-o', 'copy.jsonl'], { cwd })
      assert.deepEqual(figures(await runJson(['summary', 'copy.jsonl'], { cwd })), figures(plain))
      assert.doesNotMatch(fs.readFileSync(path.join(cwd, 'copy.jsonl'), 'utf8'), NAMES)
    })

    for (const name of ['team', 'subagents', 'compaction', 'model-change', 'no-usage', 'resume']) {
      test(`changes no figure of the recording ${name}, read or recorded`, async (t) => {
        unmasked[name] ??= figuresOfRecording(t, name, [])
        assert.deepEqual(await figuresOfRecording(t, name, [pattern]), await unmasked[name])
      })
    }
  })
}

test("an agent's spend carries over a reopened batch, whichever runs mask its name", async () => {
  const cwd = scratch()
  const rows = []
  for (const redact of [[], ['Ripley'], ['Ripley'], ['ley'], []]) {
    const { budgets } = await runIn(cwd, { batchId: 'batch', budget, redact })
    assert.deepEqual((await runJson(['summary'], { cwd })).budgets, budgets)
    rows.push(...budgets.map(({ limit, spent }) => [limit, spent]))
  }
  assert.deepEqual(
    rows,
    [0.0028, 0.0056, 0.0084, 0.0112, 0.014].map((spent) => [0.001, spent]),
  )
})

test("a tag differs between log folders, so it can't confirm a guess at the name", async () => {
  const name = async () => (await runIn(scratch(), { redact: ['Ripley'] })).agents[0].agentName
  assert.notEqual(await name(), await name())
})

test('a session whose id is masked is still aborted, and resumed under its name', async (t) => {
  const { observer } = observe(t, { budget, redact: ['.+'] })
  const aborted = []
  const open = async (sessionId, { onEvent }) => {
    onEvent(event('user.message'))
    return { sessionId, on: () => () => {}, abort: () => aborted.push(sessionId) }
  }
  const client = observer.wrap({
    createSession: (config) => open(config.sessionId, config),
    resumeSession: open,
  })
  await client.createSession({ sessionId: 'one', agentName: 'Ripley' })
  await client.createSession({ sessionId: 'two', agentName: 'Dallas' })
  observer.record('Ripley', 'one', usage())
  observer.record('Ripley', 'recorded', event('session.start'))
  await observer.flush()
  assert.deepEqual(aborted, ['one'])
  await client.resumeSession('recorded', {})
  observer.record('Ripley', 'recorded', usage())
  assert.equal(new Set((await observer.close()).sessions.map(({ agentName }) => agentName)).size, 2)
  assert.ok(aborted.includes('recorded'))
})

test("the runtime's totals at a resume name no masked model", async (t) => {
  const { observer, log } = observe(t, { redact: ['gpt-4.1'] })
  const modelMetrics = { 'gpt-4.1': { requests: { count: 1 }, usage: { inputTokens: 5, outputTokens: 1 } } }
  const asked = Promise.resolve({ modelMetrics })
  observer.attach({ sessionId: 's', on: () => () => {}, rpc: { usage: { getMetrics: () => asked } } }, 'Kane')
  await observer.flush()
  await observer.close()
  assert.match(fs.readFileSync(log, 'utf8'), /"totals":\{"\[redacted\]#/)
})
