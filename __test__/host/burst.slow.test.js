'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const { said } = require('../support/host.js')
const { usage } = require('../support/observer.js')

test('a burst of a million events in one loop loses none, in bounded memory', async () => {
  const [result] = await said(async () => {
    const observer = createObserver({ batchId: 'batch' })
    const delta = { type: 'assistant.streaming_delta', data: {} }
    const before = process.memoryUsage.rss()
    for (let count = 0; count < 1_000_000; count++) observer.record('R', 's', count % 1000 ? delta : usage())
    const { totals, health, logPath } = await observer.close()
    const grownMb = (process.resourceUsage().maxRSS * 1024 - before) / 1e6
    let lines = 0
    for await (const chunk of fs.createReadStream(logPath)) {
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++
    }
    fs.rmSync(logPath)
    say({ calls: totals.apiCalls, dropped: health.droppedEvents, lines, grownMb })
  })
  assert.deepEqual([result.calls, result.dropped], [1000, 0])
  assert.ok(result.lines >= 1_000_002 && result.lines < 1_000_020, `${result.lines} lines`)
  // Unbounded, the queue alone would take 140 MB. The benchmark has the real figure.
  assert.ok(result.grownMb < 80, `grew by ${result.grownMb} MB`)
})
