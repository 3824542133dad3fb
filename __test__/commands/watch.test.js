'use strict'

const assert = require('node:assert/strict')
const path = require('node:path')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { assertFails, watch } = require('../support/command.js')
const { readyHost } = require('../support/host.js')
const { age } = require('../support/logs.js')
const { event, observe, scratch, until, usage } = require('../support/observer.js')
const { project } = require('../support/project.js')
const { recordings } = require('../support/recordings.js')
const { pluck } = require('../support/values.js')

// A watch waits a few seconds for more lines in a file that has just been written, so some tests age their files.

function snapshotOf({ version: _version, logPath: _log, summaryPath: _summary, ...snapshot }) {
  return snapshot
}

test('watch explains a stall while the log is silent, and ends on the summary', async (t) => {
  const { observer, log } = observe(t, { slowAfterMs: 50 })
  observer.record('Ripley', 's', event('tool.execution_start', { toolName: 'bash', toolCallId: '1' }))
  await observer.flush()
  const watcher = watch(t, [log, '--json'])
  await until(() => watcher.latest()?.diagnostics[0]?.cause === 'tool')
  observer.record('Ripley', 's', usage())
  await until(() => watcher.latest().totals.apiCalls === 1)
  const summary = await observer.close()
  assert.equal((await watcher.ended).code, 0)
  assert.deepEqual(watcher.latest(), snapshotOf(summary))
})

test('with no log watch waits, shows each batch, even one that came and went, and waits again', async (t) => {
  const dir = path.join(scratch(), 'logs')
  await observe(t, { dir, batchId: 'earlier' }).observer.close()
  const watcher = watch(t, ['--dir', dir, '--json'])
  await until(() => watcher.output.stderr.includes('waiting for a batch'))

  const { observer } = observe(t, { dir, batchId: 'first' })
  observer.record('Ripley', 's', usage())
  await until(() => watcher.latest()?.totals.apiCalls === 1)
  await observer.startBatch('brief')
  await observer.startBatch('third')
  await until(() => watcher.latest().batchId === 'third')
  await observer.close()
  await until(() => watcher.output.stderr.match(/waiting/g).length === 2)
  const ended = watcher.snapshots().filter(({ state }) => state === 'finished')
  assert.deepEqual(pluck(ended, 'batchId'), ['first', 'brief', 'third'])
})

test('watch notices a writer that was killed', async (t) => {
  const writer = await readyHost(t, async () => {
    const observer = createObserver({ batchId: 'batch' })
    observer.record('Ripley', 's', event('user.message', { content: 'go' }))
    say(await observer.flush().then(() => 'ready'))
    setInterval(() => {}, 1000)
  })
  const watcher = watch(t, [writer.log])
  await until(() => watcher.output.stdout.includes('Ripley'))
  writer.child.kill('SIGKILL')
  const { code, stdout } = await watcher.ended
  assert.equal(code, 0)
  assert.match(stdout, /Ripley 🔌 interrupted\n.*Batch total.* crashed/)
})

test('several logs make one table, with their totals added up', async (t) => {
  const dir = scratch()
  const logs = ['credits', 'team'].map((name) => recordings.write(name, dir))
  for (const log of logs) age(log, 1)
  const [one, other] = await Promise.all(logs.map(summarize))
  const watcher = watch(t, [...logs, `${dir}/../${path.basename(dir)}/credits.jsonl`, '--json'])
  await watcher.ended
  const { agents, totals } = watcher.latest()
  assert.deepEqual(agents, [...one.agents, ...other.agents])
  assert.equal(totals.inputTokens, one.totals.inputTokens + other.totals.inputTokens)
  assert.ok(Math.abs(totals.estimatedCost - one.totals.estimatedCost - other.totals.estimatedCost) < 1e-12)
})

test('what cannot be watched gets one line that says why', async () => {
  const cwd = project({ 'notes.txt': 'no log\n' })
  age(path.join(cwd, 'notes.txt'), 1)
  for (const [name, status, reason] of [
    ['notes.txt', 1, /is not a log/],
    ['gone', 1, /no such file/],
    ['-', 2, /replay -/],
  ]) {
    const { stderr } = await assertFails(['watch', name], status, reason, { cwd })
    assert.equal(stderr.split('\n').length, 2)
  }
})
