'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const outputs = require('../fixtures/test-runners/outputs.json')
const { featureFile, observeBuild } = require('../support/build.js')
const { replaceFile } = require('../support/logs.js')
const { closeAndReread, event, until } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { pluck } = require('../support/values.js')

const counts = ({ metadata: m }) => m && [m.passed, m.failed, m.skipped, m.total]

for (const [runner, output] of Object.entries(outputs)) {
  test(`the counts of ${runner} are read`, async (t) => {
    const build = observeBuild(t)
    build.shell('./check.sh', output, 1)
    const [run, ...others] = await build.of('test')
    assert.deepEqual([counts(run), others], [[3, 1, 2, 6], []])
    assert.equal(run.testType, runner.startsWith('playwright') ? 'browser' : 'unit')
  })
}

test('counts are found in output that the log cuts, and are never invented', async (t) => {
  const build = observeBuild(t)
  const noise = 'compiling\n'.repeat(2000)
  build.shell('npm test', noise + outputs.jest + noise, 1)
  build.shell('npm test', 'all good')
  build.shell('cat last-run.log', outputs.jest)
  const ended = (await build.of('test')).filter((run) => run.event === 'test_suite_completed')
  assert.deepEqual(ended.map(counts), [[3, 1, 2, 6], undefined])
})

test('tests that run on in the background end when their verdict is read', async (t) => {
  const build = observeBuild(t)
  const running = { result: { content: '<command with shellId: 7 is still running after 30 seconds.>' } }
  build.call('bash', { command: 'pytest' }, running)
  build.call('read_bash', { shellId: '7' }, running)
  assert.equal((await build.of('test')).length, 1)
  const content = `${outputs.pytest}<shellId: 7 completed with exit code 1>`
  build.call('read_bash', { shellId: '7' }, { result: { content } })
  assert.deepEqual((await build.of('test')).map(counts), [undefined, [3, 1, 2, 6]])
})

test('repeated writes to a file give one emission, and a failed write none', async (t) => {
  const build = observeBuild(t)
  const lines = (linesAdded, linesRemoved) => ({ toolTelemetry: { metrics: { linesAdded, linesRemoved } } })
  build.send('session.start', { context: { cwd: '/app' } })
  build.call('create', { path: '/app/src/a.test.ts', file_text: 'a' }, lines(5, 0))
  build.call('edit', { path: '/app/src/a.test.ts' }, lines(2, 1))
  build.call('edit', { path: '/app/missing.ts' }, { success: false })
  build.call('apply_patch', '*** Begin Patch\n*** Update File: b.py\n*** End Patch')
  build.shell('rm -f old.js *.tmp', '')
  const files = await build.of('file')
  assert.deepEqual(
    files.map((file) => `${file.event} ${file.path}`),
    ['file_created src/a.test.ts', 'file_modified b.py', 'file_deleted old.js'],
  )
  assert.deepEqual(files[0].metadata, {
    language: 'typescript',
    linesAdded: 7,
    linesRemoved: 1,
    isTest: true,
    isConfig: false,
  })
})

test('a commit that did not happen gives no emission', async (t) => {
  const build = observeBuild(t)
  build.shell('git commit -m a', 'nothing to commit, working tree clean', 1)
  build.shell('git commit -m a || true', 'nothing to commit, working tree clean')
  build.shell('cat notes', '[main 1a2b3c4] a')
  build.shell('git init', 'Reinitialized existing Git repository in /app/.git/')
  assert.deepEqual(await build.of('git'), [])
})

test('an error is followed by its attempts and its recovery', async (t) => {
  const build = observeBuild(t)
  build.send('model.call_failure', { statusCode: 429 })
  await build.observer.flush()
  build.send('model.call_failure', { statusCode: 500 })
  build.send('model.call_finished', { outcome: 'success' })
  assert.deepEqual(pluck(await build.of('error'), 'recovery'), [
    { strategy: 'retry', attempt: 1 },
    { strategy: 'retry', attempt: 2 },
    { strategy: 'retry', attempt: 2, outcome: 'recovered' },
  ])
  assert.equal(build.observer.snapshot().build.errors.length, 1)
})

test('failing tests have recovered only once a passing run has covered them', async (t) => {
  const jest = (failed, total) => `Tests: ${failed} failed, ${total - failed} passed, ${total} total`
  const recoversBy = async (...passes) => {
    const build = observeBuild(t)
    build.shell('npm test 2>&1 | tail', jest(1, 9))
    for (const [command, total] of passes) build.shell(command, jest(0, total))
    return (await build.of('error')).at(-1).recovery.outcome === 'recovered'
  }
  assert.equal(await recoversBy(['npm test -- login', 2]), false)
  assert.equal(await recoversBy(['npm run test:e2e', 20]), false)
  assert.equal(await recoversBy(['npm test -- login', 2], ['npm test', 8]), true)
  assert.equal(await recoversBy(['npx jest', 9]), true)
})

test("a phase is a guess until the harness gives the session's own", async (t) => {
  const build = observeBuild(t)
  build.shell('npm install', '')
  build.observer.publish({ type: 'phase', phase: 'cleanup', sessionNumber: 1 })
  build.shell('npm test', '')
  assert.deepEqual(
    (await build.of('phase')).map(({ phase, inferred }) => [phase, inferred]),
    [
      ['orienting', true],
      ['environment', true],
      ['cleanup', undefined],
    ],
  )
})

test('a session that is detached without a shutdown ends with no reason given', async (t) => {
  const build = observeBuild(t)
  const detach = build.observer.attach({ sessionId: 's1', on: () => () => {} }, 'Coder')
  build.send('assistant.turn_start')
  detach()
  const [, ended] = await build.of('session')
  assert.deepEqual([ended.event, ended.metadata.endReason], ['session_ended', undefined])
})

test('an event that arrives twice gives one emission, and an unknown limit is null', async (t) => {
  const build = observeBuild(t)
  const start = event('assistant.turn_start')
  build.observer.record('Coder', 's1', start)
  build.observer.record('Coder', 's1', start)
  const [{ iterationNumber, maxIterations }, ...others] = await build.of('iteration')
  assert.deepEqual([iterationNumber, maxIterations, others], [1, null, []])
})

for (const name of recordings.names) {
  test(`the recording ${name} gives valid emissions, and its log the same build`, async (t) => {
    const build = observeBuild(t)
    recordings.feed(name, build.observer)
    const summary = await closeAndReread(build.observer)
    const steps = (await build.of('session')).map((session) => session.event)
    assert.equal(
      steps.filter((step) => step === 'session_started').length,
      steps.filter((step) => step === 'session_ended').length,
    )
    assert.equal(summary.build.status, 'stopped')
  })
}

test('the feature list is followed as it appears, is torn, replaced, deleted and regresses', async (t) => {
  const list = featureFile()
  const { observer, of } = observeBuild(t, { build: { featureList: list.file } })
  const shown = () =>
    `${observer.snapshot().build?.progress.completed}/${observer.snapshot().build?.progress.total}`
  await observer.flush()
  list.write(false, false)
  await until(() => shown() === '0/2')

  fs.writeFileSync(list.file, list.text([true, true]).slice(0, -9))
  await observer.flush()
  assert.equal(shown(), '0/2')

  replaceFile(list.file, list.text([true, false, false]))
  await until(() => shown() === '1/3')

  fs.rmSync(list.file)
  await observer.flush()
  assert.equal(shown(), '1/3')

  list.write(false, true, false)
  await until(() => observer.snapshot().build.features[1].status === 'passed')
  const told = (await of('feature')).filter(({ inferred }) => !inferred)
  assert.deepEqual(
    told.map((news) => `${news.event} ${news.featureId}`),
    ['feature_passed feature-1', 'feature_failed feature-1', 'feature_passed feature-2'],
  )
  assert.deepEqual(told[0].feature, { category: 'functional', description: 'Screen 1', steps: ['Open it'] })
})

test("a browser's tools are a test of the current feature, which a screenshot ends", async (t) => {
  const { file, write } = featureFile()
  write(false)
  const { call, of } = observeBuild(t, { build: { featureList: file } })
  call('playwright-browser_navigate', { url: 'http://localhost:3000' })
  call('playwright-browser_take_screenshot', { filename: 'login.png' })
  const tests = (await of('test')).map((each) => [each.event, each.metadata?.screenshotPath])
  assert.deepEqual(tests, [
    ['browser_test_started', undefined],
    ['browser_test_completed', 'login.png'],
  ])
  assert.equal((await of('feature')).at(-1).event, 'feature_testing')
})

test('creating a file that was seen before modifies it', async (t) => {
  const { call, of } = observeBuild(t)
  call('view', { path: 'cart.js' })
  call('create', { path: 'cart.js', file_text: 'x' })
  assert.equal((await of('file')).at(-1).event, 'file_modified')
})
