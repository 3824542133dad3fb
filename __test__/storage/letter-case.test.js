'use strict'

// Windows and macOS take a file's name in any letter case.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { assertFails, runJson } = require('../support/command.js')
const { observe, usage } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { RuntimeLog } = require('../support/runtime-log.js')

test('export refuses the name of a live log in any letter case', async (t) => {
  const { observer, record, log } = observe(t)
  record(usage())
  await observer.flush()
  const transcript = new RuntimeLog().prompt().write({ pid: process.pid })
  for (const live of [log, transcript]) {
    const respelled = path.join(path.dirname(live), path.basename(live).toUpperCase())
    await assertFails(['export', recordings.write('credits'), '-o', respelled], 1, /a live run is writing it/)
  }
})

test('a batch that was reopened in other letters counts once', async (t) => {
  const { observer, record, dir } = observe(t, { batchId: 'nightly' })
  record(usage())
  await observer.close()
  if (fs.existsSync(path.join(dir, 'NIGHTLY.jsonl')))
    await observe(t, { batchId: 'NIGHTLY', dir }).observer.close()
  else {
    // This is what such a file system is left with: one log that answers to both names, and a renamed summary.
    fs.symlinkSync('nightly.jsonl', path.join(dir, 'NIGHTLY.jsonl'))
    fs.renameSync(path.join(dir, 'nightly-summary.json'), path.join(dir, 'NIGHTLY-summary.json'))
  }
  const [list, report] = await Promise.all(['list', 'report'].map((name) => runJson([name, '--dir', dir])))
  assert.deepEqual(
    [list.batches.length, list.total.estimatedCost, report.total.estimatedCost],
    [1, 0.0028, 0.0028],
  )
})
