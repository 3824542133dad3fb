'use strict'

const assert = require('node:assert/strict')
const { randomBytes } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { cleanup, summarize } = require('squad-observe')
const { run, runJson, start } = require('./support/command.js')
const { age, crashedBatch, finishedBatch, logFile } = require('./support/logs.js')
const { observe, scratch, until, usage } = require('./support/observer.js')

const names = (dir) =>
  fs
    .readdirSync(dir)
    .filter((name) => name !== '.gitignore')
    .toSorted()
const ARCHIVED = ['batch-summary.json', 'batch.jsonl.zst']

async function oldBatch(t, options, days = 2) {
  const batch = await finishedBatch(t, options)
  age(batch.log, days)
  return batch
}

/** Reopening a batch is what unpacks its archive. */
async function assertUnpacksTo(t, dir, batchId, bytes) {
  const { observer, log } = observe(t, { dir, batchId, retention: false })
  await observer.close()
  assert.ok(fs.readFileSync(log).subarray(0, bytes.length).equals(bytes))
}

/** Old logs that take a while to pack. */
function largeLogs(count) {
  const dir = scratch()
  const logs = Array.from({ length: count }, (_, index) => {
    const events = Array.from({ length: 400 }, () => ['noise', { text: randomBytes(12_000).toString('hex') }])
    const log = logFile(events, path.join(dir, `b${index}.jsonl`))
    age(log, 2)
    return { id: `b${index}`, bytes: fs.readFileSync(log) }
  })
  return { dir, logs }
}

/** A folder whose cleanup got the signal as it began an archive; nothing if the cleanup was quicker. */
async function interrupted(signal) {
  const folder = largeLogs(3)
  const watcher = fs.watch(folder.dir, (_, name) => {
    if (name?.includes('.zst.') && !child.killed) child.kill(signal)
  })
  const { child, ended } = start(['cleanup', '--dir', folder.dir])
  const result = await ended
  watcher.close()
  return result.signal === signal && names(folder.dir).includes('b2.jsonl') && folder
}

describe('the command', () => {
  test('archives an old log, which other commands still read, and leaves the rest', async (t) => {
    const { dir, log, summary } = await oldBatch(t)
    await finishedBatch(t, { dir, batchId: 'new' })
    age(logFile('{"decision":"keep"}\n', path.join(dir, 'decisions.jsonl')), 99)
    const live = observe(t, { dir, batchId: 'live', retention: false })
    // The last thing that it writes unasked.
    await until(
      () => fs.existsSync(live.log) && fs.readFileSync(live.log, 'utf8').includes('observe.history'),
    )
    age(live.log, 99)
    const before = names(dir)

    const { code, stdout } = await run(['cleanup', '--dir', dir])
    assert.equal(code, 0)
    assert.match(stdout, /^Archived batch\.jsonl \([\d.]+ K?B to [\d.]+ K?B\)$[^]*^Freed [1-9]/m)
    assert.match(stdout, /Left live\.jsonl \(an observer is writing it\)/)
    assert.match(stdout, /Left decisions\.jsonl \(not ours\)/)
    assert.deepEqual(names(dir), before.with(before.indexOf('batch.jsonl'), 'batch.jsonl.zst'))
    for (const name of ['batch', log]) {
      assert.deepEqual(await runJson(['summary', name, '--dir', dir]), { ...summary, logPath: `${log}.zst` })
    }
  })

  test('a dry run gives the plan of the real run, and changes nothing', async (t) => {
    const { dir } = await oldBatch(t)
    await oldBatch(t, { dir, batchId: 'ancient' }, 40)
    const before = names(dir)
    const args = ['cleanup', '--dir', dir, '--delete-after', '30d']
    assert.match(
      (await run([...args, '--dry-run'])).stdout,
      /^Would delete ancient.*\nWould archive batch.*\nWould free/,
    )
    const plan = await runJson([...args, '--dry-run'])
    assert.deepEqual(names(dir), before)
    assert.deepEqual(await runJson(args), { ...plan, dryRun: false })
    assert.deepEqual(names(dir), ['ancient-summary.json', ...ARCHIVED])
    assert.match((await run(['summary', 'ancient', '--dir', dir])).stderr, /was deleted; its summary is /)
  })

  test('--max-size with --summaries can empty the folder', async (t) => {
    const { dir } = await finishedBatch(t)
    await runJson(['cleanup', '--dir', dir, '--max-size', '1B', '--summaries'])
    assert.deepEqual(names(dir), [])
  })

  test('a number without a unit is wrong usage', async () => {
    for (const flag of ['--delete-after', '--compress-after', '--max-size']) {
      const { code, stderr } = await run(['cleanup', flag, '30'])
      assert.equal(code, 2)
      assert.match(stderr, new RegExp(`${flag}.*has no unit`))
    }
  })

  test('one bad file makes it exit 1, and the rest are done', async (t) => {
    const { dir } = await oldBatch(t)
    age(logFile([['observe.start', { version: 2 }]], path.join(dir, 'newer.jsonl')), 3)
    const { code, stderr } = await run(['cleanup', '--dir', dir])
    assert.equal(code, 1)
    assert.match(stderr, /newer\.jsonl is in log format 2/)
    assert.deepEqual(names(dir), [...ARCHIVED, 'newer.jsonl'])
  })

  test('two at once archive each log once', async (t) => {
    const { dir, logs } = largeLogs(3)
    const reports = await Promise.all([1, 2].map(() => runJson(['cleanup', '--dir', dir])))
    const archived = reports.flatMap(({ actions }) => actions).filter(({ action }) => action === 'archive')
    assert.deepEqual(archived.map(({ batchId }) => batchId).toSorted(), ['b0', 'b1', 'b2'])
    for (const { id, bytes } of logs) await assertUnpacksTo(t, dir, id, bytes)
  })

  for (const signal of ['SIGKILL', 'SIGINT']) {
    test(`after ${signal} in mid-archive, the next run finishes the job and nothing is lost`, async (t) => {
      const { dir, logs } = await until(() => interrupted(signal), 120_000)

      await runJson(['cleanup', '--dir', dir])
      assert.deepEqual(
        names(dir),
        logs.flatMap(({ id }) => [`${id}-summary.json`, `${id}.jsonl.zst`]),
      )
      for (const { id, bytes } of logs) await assertUnpacksTo(t, dir, id, bytes)
    })
  }
})

describe('cleanup(options)', () => {
  test('gives a crashed batch its summary before it is archived', async (t) => {
    const { dir, log, summary } = await crashedBatch(t)
    const { actions } = await cleanup({ dir, compressAfter: '0s' })
    assert.deepEqual(
      actions.map(({ action }) => action),
      ['summarize', 'archive'],
    )
    const written = JSON.parse(fs.readFileSync(summary.summaryPath, 'utf8'))
    assert.deepEqual([written.state, written.totals], ['crashed', summary.totals])
    assert.deepEqual(await summarize(`${log}.zst`), { ...written, logPath: `${log}.zst` })
  })

  test('an archived batch can be reopened, and its totals carry on', async (t) => {
    const { dir } = await oldBatch(t)
    await cleanup({ dir })
    assert.deepEqual(names(dir), ARCHIVED)
    assert.equal((await finishedBatch(t, { dir })).summary.totals.apiCalls, 2)
    assert.deepEqual(names(dir), ['batch-summary.json', 'batch.jsonl'])
  })

  test('rejects a bad option by name, before it does anything', async (t) => {
    const { dir } = await oldBatch(t)
    for (const bad of [
      { deleteAfter: 30 },
      { maxSize: '5' },
      { dryrun: true },
      { dryRun: 'no' },
      { signal: 1 },
    ]) {
      await assert.rejects(cleanup({ dir, ...bad }), {
        name: 'TypeError',
        message: new RegExp(Object.keys(bad)[0]),
      })
    }
    await assert.rejects(cleanup(dir), TypeError)
    assert.deepEqual(names(dir), ['batch-summary.json', 'batch.jsonl'])
  })

  test("an abort rejects with the signal's reason, and the next run finishes the job", async () => {
    const { dir } = largeLogs(2)
    const controller = new AbortController()
    const running = cleanup({ dir, signal: controller.signal })
    controller.abort('enough')
    await assert.rejects(running, (reason) => reason === 'enough')
    assert.deepEqual((await cleanup({ dir })).errors, [])
    assert.equal(names(dir).filter((name) => name.endsWith('.zst')).length, 2)
  })
})

describe("an observer's own run", () => {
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
    // An observer that started later has had the time to do it.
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

    const home = process.cwd()
    process.chdir(cwd)
    const { observer, warnings } = observe(t, { dir, batchId: 'now' })
    process.chdir(home)
    await until(() => !fs.existsSync(log) && !names(dir).includes('.observe-cleanup.lock'))
    await observer.close()
    assert.deepEqual(names(dir).slice(0, 2), ARCHIVED)
    assert.match(warnings[0].message, /can't turn deletion on/)
  })
})
