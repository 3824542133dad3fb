'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { cleanup, summarize } = require('squad-observe')
const { assertFails, run, runJson } = require('../support/command.js')
const { age, crashedBatch, filesIn, finishedBatch, logFile } = require('../support/logs.js')
const { observe, scratch, until, untilLogged, usage } = require('../support/observer.js')
const { inFolder } = require('../support/project.js')
const { pluck, typeErrorNaming } = require('../support/values.js')

const ARCHIVED = ['batch-summary.json', 'batch.jsonl.zst']

async function oldBatch(t, options, days = 2) {
  const batch = await finishedBatch(t, options)
  age(batch.log, days)
  return batch
}

describe('the cleanup command', () => {
  test('archives an old log, which other commands still read, and leaves the rest', async (t) => {
    const { dir, log, summary } = await oldBatch(t)
    await finishedBatch(t, { dir, batchId: 'new' })
    age(logFile('{"decision":"keep"}\n', path.join(dir, 'decisions.jsonl')), 99)
    const live = observe(t, { dir, batchId: 'live', retention: false })
    // After its history record an idle observer writes no more, so the log keeps the age that it is given.
    await untilLogged(live.log, 'observe.history')
    age(live.log, 99)
    const before = filesIn(dir)

    const { code, stdout } = await run(['cleanup', '--dir', dir])
    assert.equal(code, 0)
    assert.match(stdout, /^Archived batch\.jsonl \([\d.]+ K?B to [\d.]+ K?B\)$[^]*^Freed [1-9]/m)
    assert.match(stdout, /Left live\.jsonl \(an observer is writing it\)/)
    assert.match(stdout, /Left decisions\.jsonl \(not ours\)/)
    assert.deepEqual(filesIn(dir), before.with(before.indexOf('batch.jsonl'), 'batch.jsonl.zst'))
    for (const name of ['batch', log]) {
      assert.deepEqual(await runJson(['summary', name, '--dir', dir]), { ...summary, logPath: `${log}.zst` })
    }
  })

  test('a dry run gives the plan of the real run, and changes nothing', async (t) => {
    const { dir } = await oldBatch(t)
    await oldBatch(t, { dir, batchId: 'ancient' }, 40)
    const before = filesIn(dir)
    const args = ['cleanup', '--dir', dir, '--delete-after', '30d']
    assert.match(
      (await run([...args, '--dry-run'])).stdout,
      /^Would delete ancient.*\nWould archive batch.*\nWould free/,
    )
    const plan = await runJson([...args, '--dry-run'])
    assert.deepEqual(filesIn(dir), before)
    assert.deepEqual(await runJson(args), { ...plan, dryRun: false })
    assert.deepEqual(filesIn(dir), ['ancient-summary.json', ...ARCHIVED])
    assert.match((await run(['summary', 'ancient', '--dir', dir])).stderr, /was deleted; its summary is /)
  })

  test('--max-size with --summaries can empty the folder', async (t) => {
    const { dir } = await finishedBatch(t)
    await runJson(['cleanup', '--dir', dir, '--max-size', '1B', '--summaries'])
    assert.deepEqual(filesIn(dir), [])
  })

  test('a number without a unit is wrong usage', async () => {
    for (const flag of ['--delete-after', '--compress-after', '--max-size']) {
      await assertFails(['cleanup', flag, '30'], 2, new RegExp(`${flag}.*has no unit`))
    }
  })

  test('one bad file makes it exit 1, and the rest are done', async (t) => {
    const { dir } = await oldBatch(t)
    age(logFile([['observe.start', { version: 2 }]], path.join(dir, 'newer.jsonl')), 3)
    await assertFails(['cleanup', '--dir', dir], 1, /newer\.jsonl is in log format 2/)
    assert.deepEqual(filesIn(dir), [...ARCHIVED, 'newer.jsonl'])
  })
})

describe('cleanup(options)', () => {
  test('gives a crashed batch its summary before it is archived', async (t) => {
    const { dir, log, summary } = await crashedBatch(t)
    const { actions } = await cleanup({ dir, compressAfter: '0s' })
    assert.deepEqual(pluck(actions, 'action'), ['summarize', 'archive'])
    const written = JSON.parse(fs.readFileSync(summary.summaryPath, 'utf8'))
    assert.deepEqual([written.state, written.totals], ['crashed', summary.totals])
    assert.deepEqual(await summarize(`${log}.zst`), { ...written, logPath: `${log}.zst` })
  })

  test('an archived batch can be reopened, and its totals carry on', async (t) => {
    const { dir } = await oldBatch(t)
    await cleanup({ dir })
    assert.deepEqual(filesIn(dir), ARCHIVED)
    assert.equal((await finishedBatch(t, { dir })).summary.totals.apiCalls, 2)
    assert.deepEqual(filesIn(dir), ['batch-summary.json', 'batch.jsonl'])
  })

  test('rejects a bad option by name, before it does anything', async (t) => {
    const { dir } = await oldBatch(t)
    const bad = [{ deleteAfter: 30 }, { maxSize: '5' }, { dryrun: true }, { dryRun: 'no' }, { signal: 1 }]
    for (const options of bad) await assert.rejects(cleanup({ dir, ...options }), typeErrorNaming(options))
    await assert.rejects(cleanup(dir), TypeError)
    assert.deepEqual(filesIn(dir), ['batch-summary.json', 'batch.jsonl'])
  })
})

describe("an observer's own cleanup", () => {
  test('archives old logs in the background, and deletes when asked', async (t) => {
    const { dir, log } = await oldBatch(t)
    const ancient = await oldBatch(t, { dir, batchId: 'ancient' }, 40)
    const { warnings } = observe(t, { dir, batchId: 'now', retention: { deleteAfter: '30d' } })
    await until(() => !fs.existsSync(log) && !fs.existsSync(ancient.log))
    assert.deepEqual(
      [log, ancient.log].map((file) => fs.existsSync(`${file}.zst`)),
      [true, false],
    )
    assert.deepEqual(warnings, [])
  })

  test('retention: false leaves old logs alone', async (t) => {
    const [off, on] = [await oldBatch(t), await oldBatch(t)]
    const { observer } = observe(t, { dir: off.dir, batchId: 'now', retention: false })
    observer.record('Ripley', 's1', usage())
    await observer.flush()
    // Once an observer that started later has archived its folder, the first would have done so too.
    observe(t, { dir: on.dir, batchId: 'now' })
    await until(() => !fs.existsSync(on.log))
    await observer.close()
    assert.ok(fs.existsSync(off.log))
  })

  test('a config file can set the age for archiving, but cannot turn deletion on', async (t) => {
    const cwd = scratch()
    const dir = path.join(cwd, '.squad', 'logs')
    const { log } = await oldBatch(t, { dir }, 0.5)
    const retention = { compressAfter: '1h', deleteAfter: '1s', maxSize: '1B', summaries: true }
    logFile(JSON.stringify({ observe: { retention } }), path.join(cwd, '.squad', 'config.json'))

    const { stdout, stderr } = await run(['cleanup', '--dry-run'], { cwd })
    assert.match(stdout, /^Would archive batch\.jsonl.*\nWould free/)
    assert.match(stderr, /can't turn deletion on/)

    const { observer, warnings } = inFolder(cwd, () => observe(t, { dir, batchId: 'now' }))
    await until(() => !fs.existsSync(log) && !filesIn(dir).includes('.observe-cleanup.lock'))
    await observer.close()
    assert.deepEqual(filesIn(dir).slice(0, 2), ARCHIVED)
    assert.match(warnings[0].message, /can't turn deletion on/)
  })
})
