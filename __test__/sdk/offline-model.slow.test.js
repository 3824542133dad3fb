'use strict'

// The scripted model's bill is what other tests compare against, so it is checked here against
// the SDK's events, with no observer involved.

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { CopilotClient } = require('@github/copilot-sdk')
const { afterSuccess, shell, startOffline, tool } = require('../../examples/offline/index.js')

const prompt = 'Follow the script.'
const look = [tool('glob', { pattern: '*' })]

async function open(t, script) {
  const offline = await startOffline({ scripts: { agent: { prompt, ...script } } })
  const client = new CopilotClient(offline.clientOptions)
  t.after(() => client.stop().finally(offline.close))
  const events = []
  const onEvent = (event) => events.push(event)
  return {
    session: await client.createSession({ ...offline.sessionOptions, onEvent }),
    bill: () => offline.model.bill('agent'),
    dataOf: (wanted) => events.filter(({ type }) => type === wanted).map(({ data }) => data),
  }
}

test('tokens, credits and quota reach the SDK as they are billed', async (t) => {
  const usage = {
    inputTokens: 900,
    outputTokens: 70,
    cacheReadTokens: 500,
    cacheWriteTokens: 300,
    reasoningTokens: 40,
  }
  const quota = { entitlement: 300, remainingPercent: 5, resetDate: '2030-01-01T00:00:00Z' }
  const { session, bill, dataOf } = await open(t, {
    steps: [{ say: 'Hello.', usage, credits: 1.25, quota }],
  })
  await session.sendAndWait({ prompt })

  const [seen] = dataOf('assistant.usage')
  for (const [field, tokens] of Object.entries(usage)) assert.equal(seen[field], tokens, field)
  assert.equal(seen.copilotUsage.totalNanoAiu, 1.25e9)
  assert.equal(seen.quotaSnapshots.premium_interactions.remainingPercentage, 5)
  assert.deepEqual(bill(), { ...usage, apiCalls: 1, callsWithoutUsage: 0, nanoCredits: 1.25e9 })
})

test('a cut stream is retried and free, and a call without usage is counted as such', async (t) => {
  const { session, bill, dataOf } = await open(t, {
    steps: [
      { say: 'Half of', cut: true },
      { say: 'All of it.', usage: false },
    ],
  })
  const answer = await session.sendAndWait({ prompt })

  assert.equal(answer.data.content, 'All of it.')
  assert.equal(dataOf('model.call_failure').length, 1)
  assert.equal(dataOf('assistant.usage')[0].inputTokens, undefined)
  const { apiCalls, callsWithoutUsage, inputTokens } = bill()
  assert.deepEqual([apiCalls, callsWithoutUsage, inputTokens], [1, 1, 0])
})

test('a compaction is billed, uses up no step, and the script goes on after it', async (t) => {
  const { session, bill, dataOf } = await open(t, {
    steps: [{ tools: look }, { say: 'First.' }, ({ index }) => ({ say: `Step ${index}.` })],
    compaction: { say: 'In short.', credits: 2 },
  })
  await session.sendAndWait({ prompt })
  await session.rpc.history.compact()
  const answer = await session.sendAndWait({ prompt: 'Go on.' })

  assert.equal(dataOf('session.compaction_complete')[0].summaryContent, 'In short.')
  assert.equal(answer.data.content, 'Step 2.')
  assert.deepEqual([bill().apiCalls, bill().nanoCredits], [4, 2e9])
})

test('a tool that the runtime lacks fails the session, and so does a command that had to succeed', async (t) => {
  const lacking = await open(t, { steps: [{ tools: [tool('zsh')] }] })
  await assert.rejects(lacking.session.sendAndWait({ prompt }), /no tool named zsh/)
  const failing = await open(t, { steps: [{ tools: [shell('exit 3')] }, afterSuccess({ say: 'It works.' })] })
  await assert.rejects(failing.session.sendAndWait({ prompt }), /a command failed/)
})

test('a prompt that selects no script fails its session and is quoted', async (t) => {
  const { session } = await open(t, { steps: [] })
  await assert.rejects(session.sendAndWait({ prompt: 'Improvise.' }), /no script.*Improvise/)
})
