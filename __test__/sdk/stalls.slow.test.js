'use strict'

// Each agent is held up until a listener has heard the right cause. A busy machine may rightly earn an agent another
// diagnostic before its stall begins. So which one comes first is checked on the same events with new times.

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { logFile } = require('../support/logs.js')
const { readEvents, until } = require('../support/observer.js')
const { onRealSdk } = require('../support/sdk.js')
const { files, promptOf, scriptsOf, stallScenarios } = require('../support/stalls.js')

/** The `slowAfterMs` of a log that has no header. */
const WINDOW_MS = 30_000

/**
 * The first diagnostic that these records of one agent give over three windows. They come a millisecond apart,
 * but if the agent `keepsSending`, those from its first model call on are spread over the whole time.
 */
async function firstDiagnostic(records, keepsSending) {
  const from = keepsSending ? records.findIndex(({ type }) => type === 'model.call_start') : records.length
  const spreadMs = (index) => Math.floor(((index - from) / (records.length - from)) * 3 * WINDOW_MS)
  const retimed = records.map((record, index) => ({ ...record, ts: index <= from ? index : spreadMs(index) }))
  const end = { ts: 3 * WINDOW_MS, agent: '', session: '', type: 'observe.end', data: { reason: 'close' } }
  const lines = [...retimed, end].map((record) => `${JSON.stringify(record)}\n`)
  return (await summarize(logFile(lines.join('')))).diagnostics[0]
}

test('each stall of the real SDK is explained by its cause', async (t) => {
  let scenarios
  const scripts = (workspace) => scriptsOf((scenarios = stallScenarios(workspace)))
  const { observer, log, diagnostics, spawn } = await onRealSdk(t, { files, scripts, slowAfterMs: 800 })
  const heardOf = (name) => diagnostics.filter(({ agentName }) => agentName === name)

  /** Resolves to the diagnostic that explains the agent's stall, and to how many of its events belong to the stall. */
  async function provoke(name) {
    const { cause, begunBy, session: config, mode, subagent, keepsSending } = scenarios[name]
    const types = []
    const session = await spawn(name, { ...config, onEvent: ({ type }) => types.push(type) })
    if (mode) await session.rpc.mode.set({ mode })
    await session.send({ prompt: promptOf(name) })
    const hasBegun = () => types.filter((type) => type === begunBy.type).length >= begunBy.count
    await until(hasBegun, 120_000).catch(() => assert.fail(`${name} never sent its ${begunBy.type}`))
    if (!cause) return {}

    const explains = (each) => each.cause === cause && (!subagent || each.subagentName)
    // If the right one never comes, the last that did says more than a timeout would.
    const heard = await until(() => heardOf(name).find(explains)).catch(() => heardOf(name).at(-1))
    if (!keepsSending) return { heard }
    const events = types.length
    await session.abort()
    return { heard, events }
  }
  const names = Object.keys(scenarios)
  const results = await Promise.all(names.map(provoke))
  await observer.close()
  const records = readEvents(log)

  for (const [index, name] of names.entries()) {
    const [{ cause, subagent, keepsSending }, { events, heard }] = [scenarios[name], results[index]]
    await t.test(`${name} gets ${cause ? `the cause "${cause}"` : 'no diagnostic'}`, async () => {
      const own = records.filter(({ agent }) => agent === name).slice(0, events)
      const standing = heardOf(name)
        .slice(-1)
        .find(({ clearedAt }) => !clearedAt)
      for (const diagnostic of [cause ? heard : standing, await firstDiagnostic(own, keepsSending)]) {
        assert.equal(diagnostic?.cause ?? null, cause, diagnostic?.message)
        if (subagent) assert.match(diagnostic.message, new RegExp(subagent.name))
      }
    })
  }
})
