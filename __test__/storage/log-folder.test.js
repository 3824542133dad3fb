'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { said } = require('../support/host.js')
const { onUnix } = require('../support/needs.js')
const { closeAndReread, observe, readLog, scratch, until, usage } = require('../support/observer.js')
const { dropRoot } = require('../support/obstacles.js')
const { gitRepository } = require('../support/project.js')
const { jsonLines, pluck } = require('../support/values.js')

test("where the folder can't be made, the host goes on with exact totals and one warning", async (t) => {
  const file = path.join(scratch(), 'a-file')
  fs.writeFileSync(file, '')
  const { observer, warnings } = observe(t, { dir: path.join(file, 'logs') })
  for (let count = 0; count < 250; count++) observer.record('Ripley', 's', usage())
  await observer.flush()
  const { totals, health, summaryPath } = await observer.close()
  assert.deepEqual([totals.apiCalls, health.droppedEvents, summaryPath], [250, 250, null])
  assert.deepEqual(pluck(warnings, 'code'), ['log_unwritable'])
  assert.ok(warnings[0].message.includes(file))
})

test('a read-only folder is written to once it can be', onUnix, async () => {
  const [warning, text] = await said(async () => {
    const dir = fs.mkdtempSync(`${require('node:os').tmpdir()}/read-only-`)
    await dropRoot(dir)
    fs.chmodSync(dir, 0o500)
    const observer = createObserver({ dir })
    observer.on('warning', ({ code }) => say(code))
    observer.record('Ripley', 's', usage())
    await observer.flush()
    fs.chmodSync(dir, 0o700)
    observer.record('Ripley', 's', usage())
    say(fs.readFileSync((await observer.close()).logPath, 'utf8'))
    fs.rmSync(dir, { recursive: true })
  })
  assert.equal(warning, 'log_unwritable')
  assert.deepEqual(
    pluck(jsonLines(text), 'type').filter((type) => type !== 'observe.warning'),
    ['observe.start', 'observe.gap', 'assistant.usage', 'observe.end'],
  )
})

test('a folder that git clean removes mid-run is made again, with all that it held', onUnix, async (t) => {
  const { cwd: root, git } = gitRepository()
  const { observer, log, warnings } = observe(t, { dir: path.join(root, '.squad', 'logs') })
  observer.record('Ripley', 's', usage())
  await observer.flush()
  git('clean', '-fdx')
  assert.equal(fs.existsSync(log), false)

  observer.record('Ripley', 's', usage())
  await until(() => fs.existsSync(log))
  await observer.flush()
  assert.equal((await summarize(log)).state, 'live')
  const summary = await closeAndReread(observer)
  assert.deepEqual([summary.totals.apiCalls, warnings], [2, []])
  assert.equal(git('status', '--porcelain'), '')
})

test("a deleted log comes back whole even if its folder can't be made at once", onUnix, async (t) => {
  const { observer, dir, log } = observe(t)
  observer.record('Ripley', 's', usage())
  await observer.flush()
  fs.rmSync(dir, { recursive: true })
  fs.writeFileSync(dir, 'in the way')
  observer.record('Ripley', 's', usage())
  await observer.flush()
  fs.rmSync(dir)
  const { totals } = await observer.close()
  assert.deepEqual([totals.apiCalls, readLog(log)[0].type], [2, 'observe.start'])
  assert.deepEqual((await summarize(log)).totals, totals)
})

test("logs go to the worktree's .squad/logs, private and ignored by git", onUnix, async () => {
  const { cwd: root, git } = gitRepository()
  const cwd = path.join(root, 'packages', 'app')
  fs.mkdirSync(cwd, { recursive: true })
  const [{ logPath, summaryPath }] = await said(async () => say(await createObserver().close()), { cwd })

  assert.equal(path.dirname(logPath), path.join(root, '.squad', 'logs'))
  const modes = [path.dirname(logPath), logPath, summaryPath].map((file) => fs.statSync(file).mode & 0o777)
  assert.deepEqual(modes, [0o700, 0o600, 0o600])
  assert.equal(git('status', '--porcelain'), '')
})

for (const link of [
  '.squad',
  '.squad/logs',
  '.squad/logs/.gitignore',
  '.squad/logs/batch.jsonl',
  '.squad/logs/batch.jsonl.lock',
  '.squad/logs/batch-summary.json',
]) {
  test(`a link at ${link} that came with the repository can't make it write elsewhere`, onUnix, async () => {
    const [cwd, elsewhere] = [gitRepository().cwd, scratch()]
    fs.writeFileSync(path.join(elsewhere, 'precious'), 'untouched')
    fs.mkdirSync(path.dirname(path.join(cwd, link)), { recursive: true })
    const isFile = link.split('/').length === 3
    fs.symlinkSync(isFile ? path.join(elsewhere, 'precious') : elsewhere, path.join(cwd, link))
    const main = async () => {
      const observer = createObserver({ batchId: 'batch' }).on('warning', () => {})
      observer.record('Ripley', 's', usage())
      say((await observer.close()).totals.apiCalls)
    }
    const [calls] = await said(main, { cwd })
    assert.deepEqual([calls, fs.readdirSync(elsewhere)], [1, ['precious']])
    assert.equal(fs.readFileSync(path.join(elsewhere, 'precious'), 'utf8'), 'untouched')
  })
}

test("someone else's file under the batch's name is left alone", async (t) => {
  const dir = scratch()
  fs.writeFileSync(path.join(dir, 'batch.jsonl'), '{"note":"mine"}\n{"note":"unfinis')
  const { observer, log, warnings } = observe(t, { dir })
  assert.equal((await observer.close()).batchId, 'batch-2')
  assert.deepEqual(pluck(warnings, 'code'), ['batch_unavailable'])
  assert.equal(fs.readFileSync(log, 'utf8'), '{"note":"mine"}\n{"note":"unfinis')
})

test("a summary file that can't be written is not called a loss of lines", async (t) => {
  const { observer, record, dir, log, warnings } = observe(t)
  record(usage())
  await observer.flush()
  fs.mkdirSync(path.join(dir, 'batch-summary.json'))
  assert.equal((await observer.close()).summaryPath, null)
  assert.match(warnings.map(({ message }) => message).join('\n'), /^The summary file was not written[^\n]*$/)
  assert.equal((await summarize(log)).totals.estimatedCost, 0.0028)
})
