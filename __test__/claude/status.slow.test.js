'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { featureFile } = require('../support/build.js')
const { bills, claudeHome } = require('../support/claude.js')
const { assertFails, run, runJson, start } = require('../support/command.js')
const { scratch, until } = require('../support/observer.js')
const { jsonLines, pluck } = require('../support/values.js')

const COST = bills.build.Coder.listPriceUsd

const list = (folder, ...passing) =>
  fs.writeFileSync(path.join(folder, 'feature_list.json'), featureFile().text(passing))

test('status shows a whole build from its transcripts, and says what they lack', async () => {
  const where = claudeHome('build')
  list(where.cwd, true, true, false, false)
  const build = await runJson(['status', '--claude'], where)
  const { status, progress, currentWork, estimatedCost, timing, feed } = build
  assert.deepEqual(
    [status, progress.completed, currentWork.sessionNumber, estimatedCost],
    ['stopped', 2, 3, COST],
  )
  // Half of the features are left, and the sessions took 11 s of the 15 s from the first row to the last.
  assert.deepEqual([Math.floor(timing.elapsed / 1000), timing.estimatedRemaining], [11, timing.elapsed])
  assert.deepEqual(pluck(feed, 'text').filter((text) => /^(Commit|Feature \d passed)/.test(text)).length, 3)

  const { stdout } = await run(['status', '--claude'], where)
  assert.match(stdout, /2\/4 features[^]*Cost: ~\$0\.2691[^]*no running session[^]*when a feature passed/)
})

test('one session gives no estimate, since the features took more than its time', async () => {
  const { logs, cwd } = claudeHome('build')
  list(cwd, true, true, false)
  const { progress, timing, currentWork } = await runJson(['status', logs[1]], { cwd })
  assert.deepEqual(
    [progress.completed, timing.estimatedRemaining, currentWork.sessionNumber],
    [2, undefined, 1],
  )
})

test('a feature list that is missing or broken is named, and the rest is shown', async () => {
  const where = claudeHome('build')
  const missing = await run(['status', '--claude'], where)
  assert.match(missing.stderr, /there is no .*feature_list\.json/)
  fs.writeFileSync(path.join(where.cwd, 'todo.json'), '[{"description"')
  const broken = await run(['status', '--claude', '--feature-list', 'todo.json'], where)
  assert.match(broken.stderr, /todo\.json can't be used: it is not JSON/)
  for (const { stdout } of [missing, broken]) assert.match(stdout, /Cost: ~\$0\.2691/)
})

test("a build in a subfolder of a repository leaves out the repository's other sessions", async () => {
  const root = scratch()
  fs.mkdirSync(path.join(root, '.git'))
  const cwd = path.join(root, 'shop')
  fs.mkdirSync(path.join(cwd, 'src'), { recursive: true })
  list(cwd, true)
  const { env, home } = claudeHome('build', { cwd })
  fs.cpSync(claudeHome('compaction', { cwd: root }).home, home, { recursive: true })
  const { estimatedCost, buildId } = await runJson(['status', '--claude'], {
    env,
    cwd: path.join(cwd, 'src'),
  })
  assert.deepEqual([estimatedCost, buildId], [COST, 'shop'])
  await assertFails(['status', '--claude'], 1, /no Claude sessions of/, { env })
})

test('status --watch waits for each session, and ends when every feature passes', async (t) => {
  const where = claudeHome('build')
  const texts = where.logs.map((log) => fs.readFileSync(log, 'utf8'))
  for (const log of where.logs) fs.rmSync(log)
  const { child, output, ended } = start(['status', '--claude', '--watch', '--json'], where)
  t.after(() => child.kill())
  const seen = (condition) => until(() => jsonLines(output.stdout).find(condition))
  await until(() => output.stderr.includes('waiting for a Claude session'))

  list(where.cwd, false, false)
  fs.writeFileSync(where.logs[0], texts[0])
  await seen(({ status, progress }) => status === 'stopped' && progress.total === 2)
  const mark = path.join(where.home, 'sessions', 'runtime.json')
  fs.mkdirSync(path.dirname(mark))
  fs.writeFileSync(
    mark,
    JSON.stringify({ pid: process.pid, sessionId: path.basename(where.logs[1], '.jsonl') }),
  )
  fs.writeFileSync(where.logs[1], texts[1])
  await seen(({ status, currentWork }) => status === 'running' && currentWork.sessionNumber === 2)
  list(where.cwd, true, false)
  await seen(({ feed }) => feed.some(({ text }) => text.startsWith('Feature 1 passed')))
  fs.rmSync(mark)
  fs.writeFileSync(where.logs[2], texts[2])
  await seen(({ currentWork }) => currentWork.sessionNumber === 3)
  list(where.cwd, true, true)

  assert.equal((await ended).code, 0)
  const { status, estimatedCost } = jsonLines(output.stdout).at(-1)
  assert.deepEqual([status, estimatedCost], ['completed', COST])
})

test('a session that is resumed days later adds its work in its turn, and not the days', async () => {
  const where = claudeHome('resume')
  const before = await runJson(['status', '--claude'], where)
  const [first] = where.logs
  const [firstLeg, ...rest] = fs.readFileSync(first, 'utf8').split(/(?<="type":"cost-state".*\n)/)
  const later = rest.join('').replaceAll('"timestamp":"2026-', '"timestamp":"2027-')
  fs.writeFileSync(first, firstLeg + later)
  const { updatedAt, timing, feed } = await runJson(['status', '--claude'], where)
  assert.deepEqual([new Date(updatedAt).getUTCFullYear(), timing.elapsed], [2027, before.timing.elapsed])
  assert.deepEqual(
    pluck(feed, 'ts'),
    pluck(feed, 'ts').toSorted((a, b) => a - b),
  )
})
