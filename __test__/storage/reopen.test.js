'use strict'

// What a batch takes over from the log or the batch before it.

const assert = require('node:assert/strict')
const { EventEmitter } = require('node:events')
const fs = require('node:fs')
const { test } = require('node:test')
const { cleanup } = require('squad-observe')
const { finishedBatch } = require('../support/logs.js')
const { closeAndReread, event, observe, usage } = require('../support/observer.js')
const { pluck } = require('../support/values.js')

const resavings = {
  'UTF-16': ({ log }) => fs.writeFileSync(log, `\ufeff${fs.readFileSync(log, 'utf8')}`, 'utf16le'),
  async zstd({ dir, log }) {
    await cleanup({ dir, compressAfter: '0s' })
    fs.renameSync(`${log}.zst`, log)
  },
}
for (const [form, resave] of Object.entries(resavings)) {
  test(`a log that was saved as ${form} stays as it is, and the run gets a batch of its own`, async (t) => {
    const first = await finishedBatch(t)
    await resave(first)
    const before = fs.readFileSync(first.log)
    const { observer, warnings } = observe(t, { dir: first.dir, retention: false })
    observer.record('Ripley', 's1', usage())
    const { batchId, totals } = await closeAndReread(observer)
    assert.deepEqual([batchId, totals.apiCalls], ['batch-2', 1])
    assert.match(warnings[0].message, /compressed or UTF-16/)
    assert.deepEqual(fs.readFileSync(first.log), before)
  })
}

for (const [when, before, after, isInterrupted] of [
  ['before its next event', ['user.message'], [], true],
  ['while a tool is still running', ['user.message'], ['tool.execution_partial_result'], true],
  ['after the work has ended', ['user.message'], ['session.idle'], false],
  ['while its agent is idle', ['user.message', 'session.idle'], [], false],
]) {
  test(`a runtime that dies after startBatch(), ${when}, leaves ${isInterrupted ? 'a' : 'no'} session to resume`, async (t) => {
    const { observer } = observe(t)
    const runtime = new EventEmitter()
    const connection = { onClose: (listener) => runtime.on('close', listener), onDispose() {} }
    observer.attach({ sessionId: 's', connection, on: (listener) => runtime.on('event', listener) }, 'Ripley')
    for (const type of before) runtime.emit('event', event(type))
    await observer.startBatch()
    for (const type of after) runtime.emit('event', event(type))
    runtime.emit('close')
    const { interruptedSessions } = await closeAndReread(observer)
    assert.deepEqual(pluck(interruptedSessions, 'sessionId'), isInterrupted ? ['s'] : [])
  })
}
