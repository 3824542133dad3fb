'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { tool } = require('../../examples/offline/index.js')
const { closeAndReread, until } = require('../support/observer.js')
const { delegation, onRealSdk } = require('../support/sdk.js')

const statuses = ({ agents }) => agents.map((row) => [row.agentName, row.status, row.apiCalls])
const scout = { prompt: 'Look around', steps: [{ say: 'Nothing here.', forever: true }] }
const task = (mode) => delegation('scout', scout.prompt, mode, 'general-purpose')

test('a sub-agent that is prompted again ends as completed', async (t) => {
  const promptAgain = async () => {
    const done = () => observer.snapshot().agents.find((row) => row.subagentId && row.status === 'completed')
    const { subagentId } = await until(done)
    return { tools: [tool('write_agent', { agent_id: subagentId, message: 'Once more' })] }
  }
  const scripts = { lead: { prompt: 'Delegate', steps: [task('background'), promptAgain] }, scout }
  const { observer, spawn } = await onRealSdk(t, { scripts })
  const session = await spawn('Ripley')
  await session.sendAndWait({ prompt: 'Delegate' })
  await session.disconnect()

  const summary = await closeAndReread(observer)
  assert.deepEqual(statuses(summary)[1], ['scout', 'completed', 2])
  assert.equal(summary.sessions[0].validation.status, 'match')
})

test('a sub-agent that finished in one batch has no row in the next', async (t) => {
  const scripts = { lead: { prompt: 'Delegate', steps: [task('sync')] }, scout }
  const { observer, spawn } = await onRealSdk(t, { scripts })
  const session = await spawn('Ripley')
  await session.sendAndWait({ prompt: 'Delegate' })
  assert.deepEqual(statuses(await observer.startBatch())[1], ['scout', 'completed', 1])
  await session.disconnect()

  assert.deepEqual(statuses(await closeAndReread(observer)), [['Ripley', 'waiting', 0]])
})
