'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { run, runJson } = require('../support/command.js')
const { logFile } = require('../support/logs.js')
const { event, observe } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { total } = require('../support/values.js')

test("in every recording the steps hold all of the batch's tokens, and lie within its time", async () => {
  for (const name of recordings.names) {
    const log = recordings.write(name)
    const [{ steps, elapsedMs }, { totals }] = await Promise.all([runJson(['timeline', log]), summarize(log)])
    const tokens = total(steps, (step) => step.inputTokens)
    const late = steps.filter(({ offsetMs }) => offsetMs > elapsedMs)
    assert.deepEqual([tokens, late], [totals.inputTokens, []], name)
  }
})

test('each lane shows what held its agent up, at any width', async () => {
  const log = recordings.write('stalls')
  for (const columns of [40, 120]) {
    const { stdout } = await run(['timeline', log], { env: { COLUMNS: String(columns) } })
    for (const lane of [/Ripley .*x{20}/, /Scribe .*≡{20}/, /Dallas .*·{20}/, /└ digger .*▒{20}/])
      assert.match(stdout, lane)
    assert.equal(Math.max(...stdout.split('\n').map((line) => line.replace('✅', '  ').length)), columns)
  }
})

test('--text gives one line a step, and --agent only its own', async () => {
  const log = recordings.write('stalls')
  const { steps } = await runJson(['timeline', log, '--agent', 'Dallas'])
  const lines = (await run(['timeline', log, '--text', '--agent', 'Dallas'])).stdout.trimEnd().split('\n')
  assert.equal(lines.length, steps.length)
  for (const line of lines) assert.match(line, /^\S+Z +\d+\.\d{3}s {2}Dallas/)
  assert.ok(lines.some((line) => line.includes('Dallas/digger  tool  done  bash: ')))
})

test('a sleep of the machine takes no room, and text from an agent stays text', async () => {
  const tool = { toolName: 'bash', toolCallId: '1', arguments: { command: '\x1b[2Jclear\u202e' } }
  const records = [
    { ts: 0, type: 'user.message', data: {} },
    { ts: 1000, type: 'tool.execution_start', data: tool },
    { ts: 3_601_000, type: 'observe.clock', data: { ms: 3_600_000 } },
    { ts: 3_603_000, type: 'tool.execution_complete', data: { toolCallId: '1', success: true } },
  ]
  const lines = records.map((record) => JSON.stringify({ agent: 'A\x07sh', session: 's', ...record }))
  const log = logFile(lines.join('\n'))
  const step = (await runJson(['timeline', log])).steps.find(({ kind }) => kind === 'tool')
  assert.deepEqual([step.offsetMs, step.durationMs], [1000, 2000])
  assert.match((await run(['timeline', log, '--text'])).stdout, /Ash {2}tool {2}done {2}bash: clear\n/)
})

test("a live run's open step is unfinished, and its agent is not cut off", async (t) => {
  const { observer, log } = observe(t)
  observer.record('Ripley', 's', event('user.message', { content: 'go' }))
  observer.record('Ripley', 's', event('tool.execution_start', { toolName: 'bash', toolCallId: '1' }))
  await observer.flush()
  const { state, steps } = await runJson(['timeline', log])
  assert.deepEqual([state, steps.at(-1).outcome], ['live', 'unfinished'])
  assert.match((await run(['timeline', log])).stdout, /🔧 Ripley/)
})
