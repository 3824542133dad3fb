'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { cleanup } = require('squad-observe')
const { run, runJson } = require('../support/command.js')
const { DAY_MS, age, crashedBatch, finishedBatch, logFile } = require('../support/logs.js')
const { observe, scratch, usage } = require('../support/observer.js')

test('batches are listed newest first with their state, and then the total', async (t) => {
  const { dir, log } = await finishedBatch(t, { batchId: 'a-archived' })
  age(log, 2)
  await cleanup({ dir })
  fs.rmSync((await finishedBatch(t, { dir, batchId: 'b-deleted' })).log)
  await crashedBatch(t, { dir, batchId: 'c-crashed' })
  await finishedBatch(t, { dir, batchId: 'd-finished' })
  const { observer } = observe(t, { dir, batchId: 'e-live' })
  observer.record('Ash', 's2', usage({ model: 'home-made' }))
  await observer.flush()
  logFile('{"decision":"not a log"}\n', path.join(dir, 'decisions.jsonl'))

  const { stdout, stderr } = await run(['list', '--dir', dir])
  const rows = stdout
    .split('\n')
    .slice(1, 6)
    .map((line) => line.split(/ {2,}/))
  assert.deepEqual(
    rows.map(([id, , , ...rest]) => [id, ...rest]),
    [
      ['e-live', 'live', 'unknown', 'Ash'],
      ['d-finished', 'finished', '~$0.0028', 'Ripley'],
      ['c-crashed', 'crashed', '~$0.0028', 'Ripley'],
      ['b-deleted', 'deleted', '~$0.0028', 'Ripley'],
      ['a-archived', 'archived', '~$0.0028', 'Ripley'],
    ],
  )
  assert.match(stdout, /\nTotal: ≥\$0\.0112 in 5 batches, 1 cost unknown.*\n$/)
  assert.equal(stderr, '')
  const { total } = await runJson(['list', '--dir', dir])
  assert.deepEqual(total, { batches: 5, estimatedCost: 0.0112, costSource: 'partial', unknownCosts: 1 })
})

test('--since goes by when a batch began, even if its file was copied today', async (t) => {
  const { dir } = await finishedBatch(t)
  logFile([['session.idle', {}, { ts: Date.now() - 9 * DAY_MS }]], path.join(dir, 'old.jsonl'))
  const ids = async (since) =>
    (await runJson(['list', '--dir', dir, '--since', since])).batches.map((b) => b.batchId)
  assert.deepEqual(await ids('7d'), ['batch'])
  assert.deepEqual(await ids('2w'), ['batch', 'old'])
  assert.match((await run(['list', '--since', '7'])).stderr, /has no unit/)
})

test('a summary that is older than its log is not believed', async (t) => {
  const { dir, log, summary } = await finishedBatch(t)
  const stale = fs.readFileSync(summary.summaryPath)
  await crashedBatch(t, { dir })
  age(logFile(stale, summary.summaryPath), 1)
  const [{ apiCalls, logPath }] = (await runJson(['list', '--dir', dir])).batches
  assert.deepEqual({ apiCalls, logPath }, { apiCalls: 2, logPath: log })
})

test('a log that cannot be read is listed, with its cost unknown', async (t) => {
  const { dir } = await finishedBatch(t)
  logFile([['observe.start', { version: 2 }]], path.join(dir, 'newer.jsonl'))
  const { code, stdout, stderr } = await run(['list', '--dir', dir])
  assert.equal(code, 0)
  assert.match(stdout, /newer +unreadable +unknown[^]*2 batches, 1 cost unknown/)
  assert.match(stderr, /newer\.jsonl is in log format 2/)
})

test('without a folder there are no batches, and none is made', async () => {
  const cwd = scratch()
  assert.match((await run(['list'], { cwd })).stdout, /^No batches in /)
  assert.deepEqual((await runJson(['list'], { cwd })).batches, [])
  assert.deepEqual(fs.readdirSync(cwd), [])
})
